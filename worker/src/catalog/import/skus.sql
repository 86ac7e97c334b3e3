WITH written AS (
    INSERT INTO @sku AS s (id, product_id, date, start, price, guests, capacity, seats, holder_limit)
    SELECT id, product_id, date, start, price, coalesce(guests, 1), capacity, seats, holder_limit
    FROM pg_temp.new_sku ORDER BY id
    ON CONFLICT (id) DO UPDATE SET (date, start, price, guests, capacity, seats, holder_limit) = (
        excluded.date, excluded.start, excluded.price, excluded.guests, excluded.capacity, excluded.seats,
        excluded.holder_limit)
    WHERE (s.date, s.start, s.price, s.guests, s.capacity, s.seats, s.holder_limit) IS DISTINCT FROM (
        excluded.date, excluded.start, excluded.price, excluded.guests, excluded.capacity, excluded.seats,
        excluded.holder_limit)
    RETURNING xmax = 0 AS added
)
SELECT (SELECT count(*) FROM pg_temp.new_sku), count(*) FILTER (WHERE added), count(*) FILTER (WHERE NOT added)
FROM written
