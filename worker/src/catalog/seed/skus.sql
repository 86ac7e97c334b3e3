-- Adds a SKU for each day on which a generated product is open.
-- $1 is the products, $2 the first date and $3 the number of days.
INSERT INTO @sku (id, product_id, date, start, price, guests, capacity, seats)
SELECT
    p.id || to_char(day, '-YYYYMMDD'),
    p.id,
    day,
    p.start,
    -- Friday and Saturday nights cost more.
    CASE
        WHEN extract(isodow FROM day) IN (5, 6) THEN p.price * p.weekend_percent / 100
        ELSE p.price
    END,
    p.guests,
    p.capacity,
    p.seats
FROM jsonb_to_recordset($1) AS p (
         id text, weekdays integer[], price bigint, weekend_percent integer,
         guests integer, capacity integer, start time, seats text[]
     ),
     LATERAL (
         SELECT $2::date + n AS day
         FROM generate_series(0, $3 - 1) AS n
     ) AS days
WHERE extract(isodow FROM day)::integer = ANY (p.weekdays)
  AND NOT EXISTS (SELECT FROM @sku AS s WHERE s.id = p.id || to_char(day, '-YYYYMMDD'))
ON CONFLICT DO NOTHING
