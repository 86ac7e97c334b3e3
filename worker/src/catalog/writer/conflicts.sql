-- The staged SKUs that would break what is stored or sold, each with a `Conflict` as JSON.

-- A SKU stays with its product, and keeps room of the same kind for what is sold.
SELECT
    n.origin,
    CASE
        WHEN t.product_id <> n.product_id THEN
            json_build_object('kind', 'other_product', 'sku', n.id, 'owner', t.product_id)
        WHEN n.capacity < t.sold THEN
            json_build_object(
                'kind', 'below_sold', 'sku', n.id, 'capacity', n.capacity, 'sold', t.sold
            )
        ELSE
            json_build_object('kind', 'seating_switched', 'sku', n.id)
    END AS conflict
FROM pg_temp.new_sku AS n
JOIN @sku AS t USING (id)
WHERE t.product_id <> n.product_id
   OR n.capacity < t.sold
   OR (t.sold > 0 AND (n.seats IS NULL) <> (t.seats IS NULL))

UNION ALL

-- A seat that is sold stays.
SELECT
    n.origin,
    json_build_object('kind', 'sold_seat_removed', 'sku', n.id, 'seat', sold.seat)
FROM pg_temp.new_sku AS n
JOIN @sku AS t USING (id),
LATERAL (
    SELECT seat FROM @order_seat WHERE sku_id = n.id EXCEPT SELECT unnest(n.seats)
) AS sold
WHERE t.sold > 0 AND n.seats <> t.seats

UNION ALL

-- A record that omits its seats has been given the stored ones, which its capacity must match.
SELECT
    n.origin,
    json_build_object('kind', 'capacity_not_seats', 'sku', n.id, 'capacity', n.capacity)
FROM pg_temp.new_sku AS n
WHERE n.capacity <> cardinality(n.seats)

UNION ALL

-- Nor may its date leave the stored last day of a pass behind.
SELECT
    n.origin,
    json_build_object('kind', 'outside_validity', 'sku', n.id, 'last', n.valid_until)
FROM pg_temp.new_sku AS n
WHERE n.valid_until NOT BETWEEN n.date AND n.date + 366

UNION ALL

-- One end of its sale may be the stored one too.
SELECT
    n.origin,
    json_build_object('kind', 'closes_before_opening', 'sku', n.id)
FROM pg_temp.new_sku AS n
WHERE n.sale_until <= n.sale_from
