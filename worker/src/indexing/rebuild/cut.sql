-- Cuts the product ids into parts of $2 for rebuild $1. Each part starts where the one before it
-- ends and the last has no end, so every id falls in one part, even an id that is added later.
WITH RECURSIVE cuts (part, after_id, last_id) AS (
    -- This first row is no part. It only gives part 0 its start.
    SELECT -1, NULL::text COLLATE "C", '' COLLATE "C"
    UNION ALL
    SELECT part + 1,
           last_id,
           (SELECT product_id
            FROM @product_version
            WHERE product_id > last_id
            ORDER BY product_id
            OFFSET $2 - 1
            LIMIT 1)
    FROM cuts
    WHERE last_id IS NOT NULL
), parts AS (
    INSERT INTO @rebuild_part (rebuild_id, part, after_id, last_id)
    SELECT $1, part, after_id, last_id
    FROM cuts
    WHERE part >= 0
)
UPDATE @rebuild
SET expected = (SELECT count(*) FROM @product_version)
WHERE id = $1
