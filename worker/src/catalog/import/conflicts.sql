-- What is wrong with the staged rows, given each other and what has been sold.
SELECT format('line %s: %s', line, problem) FROM (
    SELECT max(line) AS line, format('id: "%s" is also on line %s', id, min(line)) AS problem
    FROM pg_temp.new_product GROUP BY id HAVING count(*) > 1
    UNION ALL
    SELECT max(line), format('SKU id "%s" is also on line %s', id, min(line))
    FROM pg_temp.new_sku GROUP BY id HAVING count(*) > 1
    UNION ALL
    SELECT n.line, CASE
        WHEN s.product_id <> n.product_id THEN format('SKU id "%s" belongs to product "%s"', n.id, s.product_id)
        WHEN n.capacity < s.sold THEN format('SKU "%s": capacity %s is below the %s sold', n.id, n.capacity, s.sold)
        ELSE format('SKU "%s" has sales, so it cannot switch between seats and a count', n.id) END
    FROM pg_temp.new_sku AS n JOIN @sku AS s USING (id)
    WHERE s.product_id <> n.product_id OR n.capacity < s.sold OR (s.sold > 0 AND (n.seats IS NULL) <> (s.seats IS NULL))
    UNION ALL
    SELECT n.line, format('SKU "%s": seat "%s" is sold, so it cannot be removed', n.id, o.seat)
    FROM pg_temp.new_sku AS n JOIN @order_seat AS o ON o.sku_id = n.id WHERE o.seat <> ALL (n.seats)
) AS problems ORDER BY line LIMIT 50
