-- The columns of table $1, each with what is true of the whole table.
WITH policy AS (
    SELECT polcmd, polpermissive, pg_get_expr(polqual, polrelid) = 'true' AS hides_nothing
    FROM pg_policy
    WHERE polrelid = $1::regclass AND EXISTS (
        SELECT FROM unnest(polroles) AS role
        WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END
    )
), command AS (
    -- What the policies let this role read, and what they let it delete.
    SELECT
        coalesce(bool_or(polpermissive), false) AS allows_some,
        coalesce(
            bool_or(polpermissive AND hides_nothing) AND bool_and(polpermissive OR hides_nothing), false
        ) AS allows_all
    FROM unnest('{r,d}'::"char"[]) AS wanted LEFT JOIN policy ON polcmd IN (wanted, '*')
    GROUP BY wanted
)
SELECT
    attname::text AS name,
    format_type(atttypid, atttypmod) AS sql_type,
    typcategory::text AS category,
    typsend = 'byteasend'::regproc AS is_binary,
    attgenerated <> '' AS is_generated,
    attnotnull AND NOT atthasdef AND attidentity = '' AS needs_value,
    EXISTS (
        SELECT FROM pg_index JOIN pg_class ON pg_class.oid = indrelid
        WHERE indrelid = attrelid AND indisunique AND indnkeyatts = 1 AND indkey[0] = attnum
            AND indpred IS NULL AND (relkind = 'p' OR NOT relhassubclass)
    ) AS is_unique,
    NOT row_security_active(attrelid) OR (SELECT bool_and(allows_some) FROM command) AS shows_some_rows,
    NOT row_security_active(attrelid) OR (SELECT bool_and(allows_all) FROM command) AS shows_all_rows
FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped
ORDER BY attnum
