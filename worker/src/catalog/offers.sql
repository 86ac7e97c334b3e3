-- The SKUs of the products $3 that are on sale, once for each day from $4 to $5 on which they are
-- valid. A room is for the night of its date alone. $6 is the limit of a SKU that has none, or 0.
SELECT
    s.id, s.product_id, day AS date, s.start, s.price, s.guests, s.capacity - s.sold AS unsold,
    coalesce(s.peers, '{}') AS peers,
    least(coalesce(s.holder_limit, nullif($6, 0)), p.holder_limit) AS holder_limit,
    CASE
        WHEN s.seats IS NULL AND s.peers IS NULL THEN NULL
        WHEN s.seats IS NULL THEN (
            SELECT max(capacity) - sum(sold) FROM @sku WHERE id = ANY (s.peers || s.id)
        )
        WHEN s.peers IS NOT NULL OR EXISTS (SELECT FROM @withheld_seat WHERE sku_id = s.id) THEN (
            SELECT count(*)
            FROM (
                SELECT unnest(s.seats)
                EXCEPT SELECT seat FROM @order_seat WHERE sku_id = ANY (s.peers || s.id)
                EXCEPT SELECT seat FROM @withheld_seat WHERE sku_id = ANY (s.peers || s.id)
            ) AS unsold
        )
    END::integer AS shared_unsold
FROM (
    SELECT *, date AS day FROM @sku
    WHERE product_id = ANY ($3) AND date BETWEEN $4 AND $5
    UNION ALL
    SELECT *, date + generate_series(greatest($4 - date, 1), least(valid_until, $5) - date) FROM @sku
    WHERE product_id = ANY ($3) AND valid_until >= $4
) AS s
JOIN @product AS p ON p.id = s.product_id
WHERE {on_sale} AND (day = s.date OR p.category <> 'lodging')
