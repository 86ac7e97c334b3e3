-- One statement, so that each SKU's count, seats and purchases belong to the same version.
SELECT
    sku.id AS sku_id, greatest(version, 0) AS version, sold,
    -- An aisle is there whichever price of the seats marks it.
    ARRAY(
        SELECT DISTINCT seat FROM @sku AS sharer, unnest(sharer.aisles) AS seat
        WHERE sharer.id = ANY (sku.peers || sku.id) AND seat IS NOT NULL
        ORDER BY seat
    ) AS aisles,
    (
        SELECT coalesce(json_agg(json_build_array(name, state) ORDER BY number), '[]')
        FROM (
            -- Grouping takes the same time whatever the planner believes of the tables, as a join
            -- does not.
            SELECT name COLLATE "C", min(number) AS number, coalesce(min(state), 0) AS state
            FROM (
                SELECT name, number, NULL::integer AS state
                FROM unnest(sku.seats) WITH ORDINALITY AS listed (name, number)
                UNION ALL
                SELECT seat, NULL, 1 FROM @order_seat WHERE sku_id = sku.id
                UNION ALL
                SELECT seat, NULL, 2 FROM @withheld_seat WHERE sku_id = sku.id
            ) AS mentions
            GROUP BY 1
        ) AS seats
        WHERE name IS NOT NULL AND number IS NOT NULL
    ) AS seats,
    (
        SELECT coalesce(json_agg(json_build_array(holder, quantity)), '[]')
        FROM @purchase
        WHERE sku_id = sku.id
    ) AS bought
FROM @sku AS sku
WHERE sku.id = ANY ($1)
