-- Sells one item of an order, or nothing if the catalog no longer has the item as it was held.
-- $1 SKU, $2 quantity, $3 seats, $4 order number, $5 unit price, $6 holder.
WITH counted AS (
    UPDATE @sku
    SET sold = sold + $2
    WHERE id = $1
      AND NOT withdrawn
      AND CASE
              WHEN seats IS NULL THEN cardinality($3::text[]) = 0
              ELSE cardinality($3) = $2 AND $3 <@ seats
          END
    RETURNING id, sold, version
),
-- The other writes read `counted`, so they come after the SKU's row is locked.
item AS (
    INSERT INTO @order_item (order_no, sku_id, quantity, unit_price)
    SELECT $4, id, $2, $5 FROM counted
),
seated AS (
    INSERT INTO @order_seat (sku_id, seat, order_no)
    SELECT id, unnest($3), $4 FROM counted
),
bought AS (
    INSERT INTO @purchase AS earlier (sku_id, holder, quantity)
    SELECT id, $6, $2 FROM counted
    ON CONFLICT (sku_id, holder) DO UPDATE SET quantity = earlier.quantity + excluded.quantity
    RETURNING quantity
)
SELECT id AS sku_id, version, sold, $3 AS seats, quantity AS bought
FROM counted, bought
