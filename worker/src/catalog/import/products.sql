WITH written AS (
    INSERT INTO @product AS p (id, category, name, description, region, district, lat, lng, tags, duration_min, min_age, hours)
    SELECT id, category, name, coalesce(description, ''), region, coalesce(district, ''), lat, lng, coalesce(tags, '{}'),
           duration_min, coalesce(min_age, 0), hours
    FROM pg_temp.new_product ORDER BY id
    ON CONFLICT (id) DO UPDATE
    SET (category, name, description, region, district, lat, lng, tags, duration_min, min_age, hours) = (
        excluded.category, excluded.name, excluded.description, excluded.region, excluded.district, excluded.lat,
        excluded.lng, excluded.tags, excluded.duration_min, excluded.min_age, excluded.hours)
    WHERE p IS DISTINCT FROM excluded
    RETURNING xmax = 0 AS added
)
SELECT (SELECT count(*) FROM pg_temp.new_product), count(*) FILTER (WHERE added), count(*) FILTER (WHERE NOT added)
FROM written
