-- After placed.sql: each set of SKUs that name the same seats or count on one capacity.
SELECT skus, count(seat) AS seats, min(seat) AS first_seat, max(capacity) AS capacity, is_kept_apart
FROM (
    SELECT array_agg(id ORDER BY id) AS skus, seat COLLATE "C", max(capacity) AS capacity,
           bool_or(kept_apart) AS is_kept_apart
    FROM placed LEFT JOIN LATERAL unnest(seats) AS seat ON true
    WHERE (seat IS NULL) = (seats IS NULL)
    GROUP BY place, seat COLLATE "C"
    HAVING count(*) > 1
) AS shared
GROUP BY skus, is_kept_apart
ORDER BY skus
