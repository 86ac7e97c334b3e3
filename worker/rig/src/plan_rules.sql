-- The rules that plan $1 breaks under conditions $2, but for concepts and the comparison with other plans.
WITH asked AS (
    SELECT *, adults + children AS party,
           CASE WHEN children > cardinality(child_ages) THEN least(6, (SELECT min(age) FROM unnest(child_ages) AS age))
                ELSE (SELECT min(age) FROM unnest(child_ages) AS age) END AS youngest
    FROM jsonb_to_record($2) AS c(region text, start_date date, days int, adults int, children int, child_ages int[], pace text, budget bigint)
), item AS (
    SELECT (day ->> 'date')::date AS date, i.*, p.category, p.region, p.lat, p.lng, p.hours, p.duration_min, p.min_age,
           s.date AS sku_date, s.start AS sku_start, s.price, s.guests, s.capacity - s.sold AS free
    FROM jsonb_array_elements($1 -> 'days') AS day,
         jsonb_to_recordset(day -> 'items') AS i(product_id text, sku_id text, start time, "end" time, units int, unit_price bigint)
    LEFT JOIN product AS p ON p.id = i.product_id LEFT JOIN sku AS s ON s.id = i.sku_id AND s.product_id = p.id
), visit AS (
    SELECT *, lag("end") OVER day AS last_end,
           111.19 * sqrt((lat - lag(lat) OVER day) ^ 2 + ((lng - lag(lng) OVER day) * cosd(lat)) ^ 2) AS km
    FROM item WHERE category <> 'lodging' WINDOW day AS (PARTITION BY date ORDER BY start)
)
SELECT 'item ' || sku_id FROM item, asked
WHERE (sku_date = date AND item.region = asked.region AND units = ceil(party::numeric / guests) AND units <= free
       AND unit_price = price AND min_age <= coalesce(youngest, 99)) IS NOT TRUE
UNION ALL
SELECT 'total' FROM asked, (SELECT sum(units * unit_price) AS total FROM item) AS t WHERE total <> ($1 ->> 'total')::bigint OR total > budget
UNION ALL
SELECT 'day ' || n FROM asked, generate_series(0, days - 1) AS n, LATERAL (
    SELECT count(*) FILTER (WHERE category = 'lodging') AS nights,
           count(*) FILTER (WHERE category = 'food' AND start BETWEEN '11:00' AND '14:00') AS lunches,
           count(*) FILTER (WHERE category = 'food' AND start BETWEEN '17:00' AND '20:30') AS dinners,
           count(*) FILTER (WHERE category IN ('activity', 'performance')) AS outings
    FROM item WHERE date = start_date + n) AS d
WHERE nights <> (n < days - 1)::int OR lunches = 0 OR (dinners = 0 AND n < days - 1)
   OR outings NOT BETWEEN 1 AND CASE pace WHEN 'relaxed' THEN 2 WHEN 'normal' THEN 3 ELSE 5 END
UNION ALL
SELECT 'visit ' || sku_id FROM visit
WHERE "end" - start <> make_interval(mins => duration_min) OR start <> sku_start OR extract(epoch FROM start - last_end) / 3600 < km / 40
   OR (hours IS NOT NULL AND NOT EXISTS (
       SELECT FROM jsonb_array_elements(hours -> to_char(date, 'dy')) AS span
       WHERE (span ->> 0)::time <= start AND ("end" <= (span ->> 1)::time OR (span ->> 1)::time < (span ->> 0)::time)))
UNION ALL
SELECT 'twice ' || product_id FROM visit GROUP BY product_id HAVING count(*) > 1
