-- Voids the attempts $2 on the holds $1. Afterwards each has committed, or it never will.
-- A row that is locked is left out, since its attempt may be about to commit.
WITH pin AS (
    SELECT id, attempt FROM unnest($1::uuid[], $2::uuid[]) AS pin (id, attempt)
), unlocked AS (
    SELECT id FROM @hold WHERE id = ANY ($1) FOR NO KEY UPDATE SKIP LOCKED
), voided AS (
    UPDATE @hold AS hold
    SET voided = array_append(voided, attempt)
    FROM pin JOIN unlocked USING (id)
    WHERE hold.id = pin.id
    RETURNING hold.id, state, revision
)
SELECT id, CASE WHEN state = 'confirmed' THEN revision END AS sold_at_revision
FROM pin LEFT JOIN voided USING (id)
WHERE voided.id IS NOT NULL OR NOT EXISTS (SELECT FROM @hold AS stored WHERE stored.id = pin.id)
