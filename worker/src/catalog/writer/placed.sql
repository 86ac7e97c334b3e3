-- The SKUs that can share stock, of each product that has one staged, as they would be stored.
WITH touched AS (
    SELECT DISTINCT product_id FROM pg_temp.new_sku WHERE seats IS NOT NULL OR section IS NOT NULL
), would_be AS (
    SELECT n.origin, id, n.product_id, n.date, n.start, n.section, n.seats, n.capacity,
           coalesce(t.sold, 0) AS sold,
           coalesce(t.kept_apart AND t.section IS NOT DISTINCT FROM n.section, false) AS kept_apart
    FROM pg_temp.new_sku AS n LEFT JOIN @sku AS t USING (id)
    WHERE n.seats IS NOT NULL OR n.section IS NOT NULL
    UNION ALL
    SELECT NULL, id, product_id, date, start, section, seats, capacity, sold, kept_apart
    FROM @sku AS t JOIN touched USING (product_id)
    WHERE (seats IS NOT NULL OR section IS NOT NULL)
      AND NOT EXISTS (SELECT FROM pg_temp.new_sku WHERE id = t.id)
), numbered AS (
    SELECT *, min(id) OVER place AS place, min(id) OVER place <> max(id) OVER place AS is_crowded,
           bool_or(origin IS NOT NULL) OVER place AS is_touched
    FROM would_be
    WINDOW place AS (PARTITION BY product_id, date, start, section)
), placed AS (
    SELECT * FROM numbered WHERE is_crowded AND is_touched
)
