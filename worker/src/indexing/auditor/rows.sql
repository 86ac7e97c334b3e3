-- What the database knows of the first $3 ids after $1, up to and including $2.
-- A product that was inserted with triggers off has no version yet, and counts as at its first.
WITH ids AS (
    (SELECT product_id AS id FROM @product_version
     WHERE product_id > $1 AND (product_id <= $2 OR $2 IS NULL)
     ORDER BY 1 LIMIT $3)
    UNION
    (SELECT id FROM @product
     WHERE id > $1 AND (id <= $2 OR $2 IS NULL)
     ORDER BY 1 LIMIT $3)
)
SELECT
    id,
    coalesce((SELECT version FROM @product_version WHERE product_id = ids.id), 1) AS version,
    NOT EXISTS (
        SELECT FROM @product AS product WHERE product.id = ids.id AND NOT (hidden OR withdrawn)
    ) AS is_deleted,
    EXISTS (SELECT FROM @index_backlog WHERE product_id = ids.id) AS is_waiting,
    EXISTS (SELECT FROM @index_dead_letter WHERE product_id = ids.id) AS is_parked
FROM ids
ORDER BY id
LIMIT $3
