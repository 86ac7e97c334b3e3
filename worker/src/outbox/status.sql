-- The first $1 events are counted. The rest are estimated by the span of their sequence numbers.
WITH head AS (
    SELECT seq, {family} AS family, {key} AS key,
        -- An instant that is no date gives no age.
        CASE WHEN written_at BETWEEN '1970-01-01Z' AND '9999-01-01Z'
            THEN extract(epoch FROM clock_timestamp() - written_at)::float8
        END AS age_secs
    FROM {outbox} WHERE {ours} ORDER BY seq LIMIT $1
)
SELECT
    (SELECT count(*) FROM head) + (
        SELECT CASE WHEN count(*) < $1 THEN 0
            ELSE least((SELECT max(seq) FROM {outbox} WHERE {ours})::numeric - max(seq), 1e15)::bigint
        END
        FROM head
    ) AS backlog,
    (SELECT age_secs FROM head ORDER BY seq LIMIT 1) AS oldest_age_secs,
    (
        SELECT age_secs FROM head
        WHERE (family, key) NOT IN (SELECT aggregatetype, aggregateid FROM {parked} WHERE {ours})
        ORDER BY seq LIMIT 1
    ) AS waiting_secs,
    (SELECT count(*) FROM {parked} WHERE {ours}) AS parked,
    CASE WHEN lease_until > now() THEN holder END AS holder,
    paused, lease_since, lease_until, sent, last_error, error_since
FROM {relay} WHERE {ours}
