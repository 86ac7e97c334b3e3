-- What is used already of the payments $1 and the order numbers $2, and which of the seats $4 the
-- SKUs $3 have and have not sold under any price.
WITH shelf AS MATERIALIZED (
    SELECT id, @place_of(sku) AS place,
           ARRAY(SELECT name FROM (SELECT unnest(seats) AS name) AS listed WHERE name = ANY ($4)) AS names
    FROM @sku AS sku
    WHERE id = ANY ($3)
)
SELECT
    recoveries,
    ARRAY(SELECT payment_ref FROM @payment WHERE payment_ref = ANY ($1)) AS payments,
    ARRAY(SELECT order_no FROM @orders WHERE order_no = ANY ($2)) AS orders,
    (
        SELECT coalesce(json_agg(json_build_array(id, name)), '[]')
        FROM shelf, unnest(names) AS name
        WHERE NOT EXISTS (SELECT FROM @order_seat WHERE place = shelf.place AND seat = name OFFSET 0)
    ) AS unsold_seats
FROM @hold_recovery
