-- One statement, so that each SKU's counts, seats and purchases belong to the same version.
SELECT
    sku.id AS sku_id, greatest(version, 0) AS version, date, price, capacity, sold,
    coalesce(holder_limit, 0) AS holder_limit,
    seats IS NOT NULL AS seated,
    withdrawn OR (SELECT hidden OR withdrawn FROM @product WHERE id = product_id) AS off_sale,
    to_json(ARRAY(SELECT name FROM unnest(seats) AS name WHERE name IS NOT NULL))::text AS seat_order,
    (
        SELECT coalesce(json_object_agg(name, (ordered.seat IS NOT NULL)::integer), '{}')
        FROM unnest(sku.seats) AS name
        LEFT JOIN @order_seat AS ordered ON ordered.sku_id = sku.id AND ordered.seat = name
        WHERE name IS NOT NULL
    ) AS seats,
    (
        SELECT coalesce(json_object_agg(holder, quantity), '{}')
        FROM @purchase AS purchase
        WHERE purchase.sku_id = sku.id AND quantity > 0
    ) AS bought
FROM @sku AS sku
WHERE sku.id = ANY ($1)
