-- $1 names the slot and its publication. $2 and $3 are the tables' schemas and names, and $4 says
-- whether more than their inserts is wanted.
SELECT
    (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END
        - '0/0')::bigint AS end_lsn,
    (confirmed_flush_lsn - '0/0')::bigint AS confirmed_lsn,
    (restart_lsn - '0/0')::bigint AS restart_lsn,
    NOT EXISTS (
        SELECT * FROM unnest($2::text[], $3::text[])
        EXCEPT
        SELECT schemaname::text COLLATE "default", tablename::text COLLATE "default"
        FROM pg_publication_tables AS published JOIN pg_publication USING (pubname)
        WHERE pubname = $1 AND pubinsert AND (NOT $4 OR pubupdate AND pubdelete AND pubtruncate)
          -- Only PostgreSQL 15 and later have this column.
          AND to_jsonb(published) ->> 'rowfilter' IS NULL
    ) AS is_published
FROM (SELECT) AS one_row
LEFT JOIN pg_replication_slots
    ON slot_name = $1 AND database = current_database() AND wal_status IS DISTINCT FROM 'lost'
