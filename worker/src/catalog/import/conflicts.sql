-- The staged SKUs that would break what is stored or sold.
SELECT n.place, CASE
    WHEN s.product_id <> n.product_id THEN format('column id: SKU "%s" belongs to product "%s"', n.id, s.product_id)
    WHEN n.capacity < s.sold THEN format('column capacity: "%s" is below the %s sold of SKU "%s"', n.capacity, s.sold, n.id)
    ELSE format('column seats: SKU "%s" has sales, so it cannot switch between seats and a count', n.id) END
FROM pg_temp.new_sku AS n JOIN @sku AS s USING (id)
WHERE s.product_id <> n.product_id OR n.capacity < s.sold OR (s.sold > 0 AND (n.seats IS NULL) <> (s.seats IS NULL))
UNION ALL
SELECT n.place, format('column seats: "%s" of SKU "%s" is sold, so it cannot be removed', o.seat, n.id)
FROM pg_temp.new_sku AS n JOIN @order_seat AS o ON o.sku_id = n.id
WHERE o.seat <> ALL (n.seats)
UNION ALL
SELECT place, format('column capacity: "%s" is not the number of named seats that SKU "%s" has', capacity, id)
FROM pg_temp.new_sku WHERE capacity <> cardinality(seats)
