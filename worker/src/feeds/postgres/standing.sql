-- $1 names the slot and its publication. $2 and $3 are the table's schema and name.
SELECT
    (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END
        - '0/0')::bigint AS end_lsn,
    (confirmed_flush_lsn - '0/0')::bigint AS confirmed_lsn,
    (restart_lsn - '0/0')::bigint AS restart_lsn,
    EXISTS (
        SELECT FROM pg_publication_tables AS published JOIN pg_publication USING (pubname)
        WHERE pubname = $1 AND schemaname = $2 AND tablename = $3 AND pubinsert
          -- Only PostgreSQL 15 and later have this column.
          AND to_jsonb(published) ->> 'rowfilter' IS NULL
    ) AS is_published
FROM (SELECT) AS one_row
LEFT JOIN pg_replication_slots
    ON slot_name = $1 AND database = current_database() AND wal_status IS DISTINCT FROM 'lost'
