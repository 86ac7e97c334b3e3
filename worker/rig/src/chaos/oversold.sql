-- The SKUs, sections and seats that were at any moment sold beyond what there is, or null if none was.
-- Orders are cancelled all along, so each is counted with those that stood when it was made.
WITH event AS (
    SELECT items, 1 AS sign, (
        SELECT max(recorded_at)
        FROM hold_history AS history
        WHERE history.hold_id = hold.id AND event = 'confirmed'
    ) AS at
    FROM orders JOIN hold ON hold.id = hold_id
    UNION ALL
    SELECT items, -1, at FROM refund WHERE items IS NOT NULL
),

-- One row for each seat, or one for all of an item that has no seats. It counts once against its
-- SKU and once against its section.
change AS (
    SELECT stock.name || coalesce(' ' || seat, '') AS unit,
           CASE WHEN seat IS NULL THEN stock.capacity ELSE 1 END AS most,
           CASE WHEN seat IS NULL THEN quantity ELSE 1 END AS units,
           sign,
           at
    FROM event,
         jsonb_to_recordset(items) AS item (sku_id text, quantity int, seats text[])
         JOIN sku ON sku.id = sku_id
         LEFT JOIN LATERAL unnest(item.seats) AS seat ON true,
         LATERAL (
             SELECT sku.id, sku.capacity
             UNION ALL
             SELECT section, max(capacity) FROM sku AS member WHERE section = sku.section GROUP BY section
         ) AS stock (name, capacity)
),

running AS (
    -- Of a cancellation and a sale at one instant, the cancellation comes first.
    SELECT unit, most, sum(sign * units) OVER (PARTITION BY unit ORDER BY at, sign) AS sold
    FROM change
)

SELECT jsonb_agg(DISTINCT unit) FROM running WHERE sold > most
