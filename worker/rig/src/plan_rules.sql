-- The rules that plan $1 breaks under conditions $2, one row for each breach.
-- Concepts and the comparison with other plans are not checked here.

-- What was asked for.
WITH asked AS (
    SELECT *,
           adults + children AS party,
           -- A child whose age was not given counts as six.
           CASE
               WHEN children > cardinality(child_ages)
               THEN least(6, (SELECT min(age) FROM unnest(child_ages) AS age))
               ELSE (SELECT min(age) FROM unnest(child_ages) AS age)
           END AS youngest
    FROM jsonb_to_record($2) AS conditions (
        region text,
        start_date date,
        days int,
        adults int,
        children int,
        child_ages int[],
        pace text,
        budget bigint,
        own_lodging boolean,
        arrive time,
        depart time
    )
),

-- Each item of the plan beside what the catalog says of it, which is null if it is not there.
item AS (
    SELECT (day ->> 'date')::date AS date,
           planned.*,
           product.category,
           product.region,
           product.lat,
           product.lng,
           product.hours,
           product.duration_min,
           product.min_age,
           sku.date AS sku_date,
           sku.start AS sku_start,
           sku.price,
           sku.guests,
           sku.capacity - sku.sold AS free
    FROM jsonb_array_elements($1 -> 'days') AS day,
         jsonb_to_recordset(day -> 'items') AS planned (
             product_id text,
             sku_id text,
             start time,
             "end" time,
             units int,
             unit_price bigint
         )
         LEFT JOIN product ON product.id = planned.product_id
         LEFT JOIN sku ON sku.id = planned.sku_id AND sku.product_id = product.id
),

-- The items but lodging, each with the end of the one before it that day and the way from there.
visit AS (
    SELECT *,
           lag("end") OVER day AS last_end,
           -- A degree of latitude is 111.19 km, and a region is small enough to be taken as flat.
           111.19 * sqrt(
               (lat - lag(lat) OVER day) ^ 2
               + ((lng - lag(lng) OVER day) * cosd(lat)) ^ 2
           ) AS km
    FROM item
    WHERE category <> 'lodging'
    WINDOW day AS (PARTITION BY date ORDER BY start)
)

-- Each item is on sale that day in that region, at that price, for the whole party and its ages.
-- IS NOT TRUE also catches an item that the catalog lacks.
SELECT 'item ' || sku_id
FROM item, asked
WHERE (
    sku_date = date
    AND item.region = asked.region
    AND units = ceil(party::numeric / guests)
    AND units <= free
    AND unit_price = price
    AND min_age <= coalesce(youngest, 99)
) IS NOT TRUE

UNION ALL

-- The total is the sum of the items, and is within the budget if there is one.
SELECT 'total'
FROM asked, (SELECT sum(units * unit_price) AS total FROM item) AS summed
WHERE total <> ($1 ->> 'total')::bigint
   OR total > budget

UNION ALL

-- Each day has a lunch, and from one outing to as many as the pace allows. Each day but the last
-- has a dinner and one night's lodging, unless the party has its own. A day of arrival or departure
-- may go without what no longer fits. Days are numbered from 0.
SELECT 'day ' || n
FROM asked,
     generate_series(0, days - 1) AS n,
     LATERAL (
         SELECT
             count(*) FILTER (WHERE category = 'lodging') AS nights,
             count(*) FILTER (
                 WHERE category = 'food' AND start BETWEEN '11:00' AND '14:00'
             ) AS lunches,
             count(*) FILTER (
                 WHERE category = 'food' AND start BETWEEN '17:00' AND '20:30'
             ) AS dinners,
             count(*) FILTER (WHERE category IN ('activity', 'performance')) AS outings
         FROM item
         WHERE date = start_date + n
     ) AS that_day
WHERE nights <> (n < days - 1 AND own_lodging IS NOT TRUE)::int
   OR outings > CASE pace WHEN 'relaxed' THEN 2 WHEN 'normal' THEN 3 ELSE 5 END
   OR (
       (lunches = 0 OR outings = 0 OR (dinners = 0 AND n < days - 1))
       AND NOT (n = 0 AND arrive IS NOT NULL)
       AND NOT (n = days - 1 AND depart IS NOT NULL)
   )

UNION ALL

-- No visit is within half an hour of the arrival or the departure, or beyond either.
SELECT 'away ' || sku_id
FROM visit, asked
WHERE (date = start_date AND start - arrive < INTERVAL '30 minutes')
   OR (date = start_date + days - 1 AND depart - "end" < INTERVAL '30 minutes')

UNION ALL

-- Each visit lasts as long as the catalog says, starts when its SKU does, can be reached from the
-- one before at 40 km/h, and lies within one span of the opening hours if those are known.
SELECT 'visit ' || sku_id
FROM visit
WHERE "end" - start <> make_interval(mins => duration_min)
   OR start <> sku_start
   OR extract(epoch FROM start - last_end) / 3600 < km / 40
   OR (
       hours IS NOT NULL
       AND NOT EXISTS (
           SELECT
           FROM jsonb_array_elements(hours -> to_char(date, 'dy')) AS span,
                LATERAL (
                    SELECT (span ->> 0)::time AS opens, (span ->> 1)::time AS closes
                ) AS times
           WHERE opens <= start
             -- A span that closes before it opens runs past midnight.
             AND ("end" <= closes OR closes < opens)
       )
   )

UNION ALL

-- No product is visited twice.
SELECT 'twice ' || product_id
FROM visit
GROUP BY product_id
HAVING count(*) > 1
