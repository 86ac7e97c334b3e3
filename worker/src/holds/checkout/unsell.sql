-- Puts one item of a cancelled order back on sale. $1 SKU, $2 quantity, $3 order number, $4 holder.
WITH counted AS (
    UPDATE @sku SET sold = sold - $2 WHERE id = $1 RETURNING id
),
-- The other writes read `counted`, so they come after the SKU's row is locked.
seats AS (
    DELETE FROM @order_seat
    WHERE order_no = $3 AND sku_id = (SELECT id FROM counted)
),
bought AS (
    UPDATE @purchase SET quantity = quantity - $2
    WHERE holder = $4 AND sku_id = (SELECT id FROM counted)
)
INSERT INTO @stock_change (sku_id) SELECT id FROM counted
