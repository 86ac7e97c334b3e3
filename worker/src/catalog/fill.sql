-- Adds generated SKUs, and counts the products that got some and the SKUs.
-- $1 is the rules, and $2 and $3 are the first and last date.
WITH rules AS (
    SELECT *
    FROM ROWS FROM (
        jsonb_to_recordset($1) AS (
            category text, region text, products text[], tags text[],
            skip boolean, price bigint, price_up_to bigint,
            capacity integer, guests integer, start time, weekdays text[]
        )
    ) WITH ORDINALITY
),
added AS (
    INSERT INTO @sku (id, product_id, date, start, price, guests, capacity)
    SELECT
        -- The product's id is cut so that the whole stays within the 200 characters of an id.
        'generated-' || left(p.id, 180) || to_char(day, '-YYYYMMDD'),
        p.id,
        day,
        r.start,
        -- A hash of the id picks one of the steps of 1,000 won from price to price_up_to.
        r.price + 1000 * (
            ('x' || left(md5(p.id), 7))::bit(28)::bigint
            % ((coalesce(r.price_up_to, r.price) - r.price) / 1000 + 1)
        ),
        coalesce(r.guests, 1),
        r.capacity
    FROM @product AS p,
         -- The first rule that selects the product. A selector that is NULL holds.
         LATERAL (
             SELECT *
             FROM rules
             WHERE coalesce(category = p.category, true)
               AND coalesce(region = p.region, true)
               AND coalesce(p.id = ANY (products), true)
               AND coalesce(p.tags && tags, true)
             ORDER BY ordinality
             LIMIT 1
         ) AS r,
         LATERAL (
             SELECT $2::date + n AS day, to_char($2::date + n, 'dy') AS weekday
             FROM generate_series(0, $3::date - $2::date) AS n
         ) AS days
    WHERE NOT r.skip
      AND NOT p.withdrawn
      -- A day on which a catalog source gives no stock has none.
      AND NOT EXISTS (SELECT FROM @sku WHERE product_id = p.id AND source IS NOT NULL)
      AND coalesce(weekday = ANY (r.weekdays), true)
      -- A day on which the product is closed gets nothing.
      AND (p.hours IS NULL OR p.category = 'lodging' OR p.hours -> weekday <> '[]')
      AND NOT EXISTS (SELECT FROM @sku WHERE product_id = p.id AND date = day)
    ON CONFLICT DO NOTHING
    RETURNING product_id
)
SELECT count(DISTINCT product_id), count(*)
FROM added
