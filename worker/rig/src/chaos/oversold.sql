-- The SKUs and seats that were at any moment sold beyond what there is, or null if none was.
-- Orders are cancelled all along, so each is counted with those that stood when it was made.

-- What each order bought: one row for each seat, or one for all of an item that has no seats.
WITH bought AS (
    SELECT hold_id,
           cancelled_at,
           sku_id,
           seat,
           CASE WHEN seat IS NULL THEN quantity ELSE 1 END AS units
    FROM orders
         JOIN hold ON hold.id = hold_id,
         jsonb_to_recordset(items) AS item (sku_id text, quantity int, seats text[])
         LEFT JOIN LATERAL unnest(seats) AS seat ON true
),

change AS (
    SELECT sku_id, seat, units, 1 AS sign, (
        SELECT max(recorded_at)
        FROM hold_history AS history
        WHERE history.hold_id = bought.hold_id AND event = 'confirmed'
    ) AS at
    FROM bought
    UNION ALL
    SELECT sku_id, seat, units, -1, cancelled_at
    FROM bought
    WHERE cancelled_at IS NOT NULL
),

running AS (
    SELECT sku_id || coalesce(' ' || seat, '') AS unit,
           CASE
               WHEN seat IS NULL THEN (SELECT capacity FROM sku WHERE id = sku_id)
               ELSE 1
           END AS most,
           -- Of a cancellation and a sale at one instant, the cancellation comes first.
           sum(sign * units) OVER (PARTITION BY sku_id, seat ORDER BY at, sign) AS sold
    FROM change
)

SELECT jsonb_agg(DISTINCT unit) FROM running WHERE sold > most
