-- The first $1 events are counted. The rest are estimated by the span of their sequence numbers.
SELECT
    (SELECT count(*) FROM (SELECT FROM {outbox} ORDER BY seq LIMIT $1) AS head)
        + coalesce(
            (SELECT max(seq) FROM {outbox})
                - (SELECT seq FROM {outbox} ORDER BY seq OFFSET $1 - 1 LIMIT 1),
            0
        ) AS backlog,
    (
        SELECT extract(epoch FROM clock_timestamp() - written_at)::float8
        FROM {outbox}
        ORDER BY seq
        LIMIT 1
    ) AS oldest_age_secs,
    (SELECT count(*) FROM {parked}) AS parked,
    CASE WHEN lease_until > now() THEN holder END AS holder,
    paused, lease_since, lease_until, sent, last_error, error_since
FROM {relay}
