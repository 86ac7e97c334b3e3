-- The terms of the SKUs $2, as `Terms` and rules.lua read them. $1 is the shop's time zone.
SELECT
    s.id AS sku_id,
    greatest(s.version, 0) AS version,
    json_strip_nulls(json_build_object(
        'date', s.date,
        'start', to_char(s.start, 'HH24:MI'),
        'valid_until', s.valid_until,
        'grade', s.grade,
        'section', s.section,
        'price', s.price,
        'capacity', s.capacity,
        'seated', s.seats IS NOT NULL,
        'halt', {halt},
        'opens', ceil(extract(epoch FROM s.sale_from) * 1000),
        'closes', ceil(extract(epoch FROM {closes}) * 1000),
        'ends', ceil(extract(epoch FROM (coalesce(s.valid_until, s.date) + time '24:00') AT TIME ZONE $1) * 1000),
        'too_late', ceil(extract(epoch FROM {too_late} AT TIME ZONE $1) * 1000),
        'peers', coalesce(s.peers, '{}'),
        'shared_capacity', (
            SELECT max(capacity) FROM @sku
            WHERE s.seats IS NULL AND s.peers IS NOT NULL AND id = ANY (s.peers || s.id)
        ),
        'limit', s.holder_limit,
        'showing_limit', p.holder_limit,
        'mates', ARRAY(
            SELECT id FROM @sku
            WHERE p.holder_limit IS NOT NULL
              AND (product_id, date) = (s.product_id, s.date)
              AND start IS NOT DISTINCT FROM s.start
              AND id <> s.id
            ORDER BY id
        )
    ))::text AS terms
FROM @sku AS s
JOIN @product AS p ON p.id = s.product_id
WHERE s.id = ANY ($2)
