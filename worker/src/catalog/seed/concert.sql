-- Adds a showing of the demo's concert, on the first day from a month after $1 that follows its others.
-- Its sale opens at $2. Of its $3 seats, the four grades have one, two, three and four tenths.
WITH concert AS (
    INSERT INTO @product (id, category, name, description, region, tags, holder_limit)
    VALUES (
        'demo-concert', 'performance', '별무리 스타디움 콘서트', '예매 오픈을 보여 주는 가상의 공연.', '부산',
        '{콘서트}', 4
    )
    ON CONFLICT DO NOTHING
), showing AS (
    SELECT greatest($1 + 30, max(date) + 1) AS day FROM @sku WHERE product_id = 'demo-concert'
), added AS (
    INSERT INTO @sku (id, product_id, date, start, price, capacity, grade, section, sale_from, seats, aisles)
    SELECT 'demo-concert-' || to_char(day, 'YYYYMMDD-') || lower(grade), 'demo-concert', day, '19:00', price, 0,
           grade, floor, $2, array_agg(seat ORDER BY n), array_agg(seat ORDER BY n) FILTER (WHERE n % 40 IN (9, 29))
    FROM showing,
         (VALUES ('VIP', '플로어', 165000, 0, 1), ('R', '1층', 143000, 1, 3), ('S', '2층', 121000, 3, 6),
                 ('A', '3층', 99000, 6, 10)) AS grades (grade, floor, price, from_tenth, to_tenth),
         generate_series(0, $3 * to_tenth / 10 - $3 * from_tenth / 10 - 1) AS n,
         format('%s %s열 %s번', floor, n / 40 + 1, n % 40 + 1) AS seat
    GROUP BY day, grade, floor, price
    RETURNING id
)
SELECT max(id) FROM added
