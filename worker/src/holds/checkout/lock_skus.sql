-- Locks those of the SKUs $1, and of the SKUs that share their capacity, that nobody else has locked.
-- `shelf` is NULL for the others.
WITH wanted AS (
    SELECT DISTINCT unnest(CASE WHEN seats IS NULL THEN peers END || id) AS id FROM @sku WHERE id = ANY ($1)
), locked AS (
    SELECT id, capacity, sold, seats IS NOT NULL AS is_seated, withdrawn OR cancelled AS is_gone,
           coalesce(peers, '{}') AS peers, @place_of(sku) AS place,
           date, to_char(start, 'HH24:MI') AS start, valid_until
    FROM @sku AS sku
    WHERE id = ANY (ARRAY(TABLE wanted))
    FOR NO KEY UPDATE SKIP LOCKED
)
SELECT id, CASE WHEN locked.place IS NOT NULL THEN to_json(locked) END AS shelf
FROM wanted LEFT JOIN locked USING (id)
