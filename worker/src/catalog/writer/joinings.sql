-- After placed.sql: the staged SKUs that would join others with which they have sold too much.
SELECT
    unnest(array_remove(array_agg(origin), NULL)) AS origin,
    json_build_object('kind', 'seat_sold_twice', 'seat', seat, 'skus', array_agg(DISTINCT id)) AS conflict
FROM placed JOIN @order_seat ON sku_id = id
WHERE NOT kept_apart
GROUP BY placed.place, seat
HAVING min(id) <> max(id)

UNION ALL

SELECT
    unnest(array_remove(array_agg(origin), NULL)),
    json_build_object(
        'kind', 'section_oversold', 'skus', array_agg(id ORDER BY id),
        'capacity', max(capacity), 'sold', sum(sold)
    )
FROM (SELECT DISTINCT ON (id) * FROM placed WHERE seats IS NULL) AS counted
GROUP BY place
HAVING sum(sold) > max(capacity)
