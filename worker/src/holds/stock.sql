-- One statement, so that each SKU's counts, seats and purchases belong to the same version.
SELECT s.id, s.version, json_build_object(
    'id', s.id, 'version', s.version::text, 'price', s.price, 'capacity', s.capacity, 'sold', s.sold, 'date', s.date,
    'limit', coalesce(s.holder_limit, 0),
    'order', coalesce(to_json(s.seats)::text, 'null'),
    'seats', (SELECT coalesce(json_object_agg(name, (o.seat IS NOT NULL)::integer), '{}')
              FROM unnest(s.seats) AS name LEFT JOIN @order_seat AS o ON o.sku_id = s.id AND o.seat = name),
    'bought', (SELECT coalesce(json_object_agg(holder, quantity), '{}') FROM @purchase WHERE sku_id = s.id AND quantity > 0)
)::text
FROM @sku AS s WHERE s.id = ANY ($1)
