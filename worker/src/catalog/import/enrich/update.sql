-- Applies the changes in $1 to the products that they would alter. Descriptions and tags are added
-- to those that are there, so enriching twice changes nothing.
WITH enriched AS (
    SELECT
        id,
        concat_ws(
            E'\n',
            nullif(p.description, ''),
            (
                SELECT string_agg(part, E'\n') FROM unnest(c.descriptions) AS part
                WHERE strpos(p.description, part) = 0
            )
        ) AS description,
        p.tags || ARRAY(SELECT tag FROM unnest(c.tags) AS tag WHERE tag <> ALL (p.tags)) AS tags,
        coalesce(c.duration_min, p.duration_min) AS duration_min,
        coalesce(c.min_age, p.min_age) AS min_age,
        coalesce(c.hours, p.hours) AS hours,
        coalesce(c.popularity, p.popularity) AS popularity,
        coalesce(c.plannable, p.plannable) AS plannable,
        coalesce(c.place_kind, p.place_kind) AS place_kind,
        coalesce(c.indoors, p.indoors) AS indoors,
        coalesce(c.effort, p.effort) AS effort,
        coalesce(c.seasons, p.seasons) AS seasons,
        coalesce(c.times_of_day, p.times_of_day) AS times_of_day,
        coalesce(c.suits, p.suits) AS suits
    FROM jsonb_to_recordset($1) AS c (
        id text, descriptions text[], tags text[], duration_min integer, min_age integer,
        hours jsonb, popularity double precision, plannable boolean, place_kind text,
        indoors boolean, effort text, seasons text[], times_of_day text[], suits text[]
    )
    JOIN @product AS p USING (id)
)
UPDATE @product AS p
SET (description, tags, duration_min, min_age, hours, popularity, plannable,
     place_kind, indoors, effort, seasons, times_of_day, suits)
  = (e.description, e.tags, e.duration_min, e.min_age, e.hours, e.popularity, e.plannable,
     e.place_kind, e.indoors, e.effort, e.seasons, e.times_of_day, e.suits)
FROM enriched AS e
WHERE p.id = e.id
  AND (e.description, e.tags, e.duration_min, e.min_age, e.hours, e.popularity, e.plannable,
       e.place_kind, e.indoors, e.effort, e.seasons, e.times_of_day, e.suits)
      IS DISTINCT FROM
      (p.description, p.tags, p.duration_min, p.min_age, p.hours, p.popularity, p.plannable,
       p.place_kind, p.indoors, p.effort, p.seasons, p.times_of_day, p.suits)
