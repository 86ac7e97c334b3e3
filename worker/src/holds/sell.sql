-- One item of an order. $1 SKU, $2 quantity, $3 seats, $4 order number, $5 unit price, $6 holder.
WITH counted AS (
    UPDATE @sku SET sold = sold + $2
    WHERE id = $1 AND CASE WHEN seats IS NULL THEN cardinality($3::text[]) = 0 ELSE cardinality($3) = $2 AND $3 <@ seats END
    RETURNING id, sold, version
), item AS (
    INSERT INTO @order_item SELECT $4, id, $2, $5 FROM counted
), seated AS (
    INSERT INTO @order_seat SELECT id, unnest($3), $4 FROM counted
), bought AS (
    INSERT INTO @purchase AS p SELECT id, $6, $2 FROM counted
    ON CONFLICT (sku_id, holder) DO UPDATE SET quantity = p.quantity + excluded.quantity
    RETURNING quantity
)
SELECT sold, version::text, quantity AS bought FROM counted, bought
