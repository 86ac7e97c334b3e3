-- Writes the cancellations $1, and puts their items $2 back on sale. The SKUs and the holds are locked.
-- It returns each SKU's `Count`, and the change that stands in until Redis has been told.
WITH cancellation AS (
    SELECT * FROM json_to_recordset($1::json) AS (
        reason text, payment_ref text, order_no text, hold_id text, payer text, refund_amount bigint,
        items jsonb, request jsonb, cancel_ref text, note text, is_last boolean
    )
), gone AS (
    SELECT * FROM json_to_recordset($2::json) AS (
        order_no text, holder text, sku_id text COLLATE "C", quantity integer, seats text[]
    )
), owed AS (
    INSERT INTO @refund (reason, payment_ref, order_no, hold_id, payer, amount, items, request, cancel_ref, note)
    SELECT reason, payment_ref, order_no, hold_id, payer, refund_amount, items, request, cancel_ref, note
    FROM cancellation
), ended AS (
    UPDATE @orders SET cancelled_at = clock_timestamp()
    WHERE order_no = ANY (ARRAY(SELECT order_no FROM cancellation WHERE is_last))
), itemised AS (
    UPDATE @order_item AS item SET cancelled = cancelled + gone.quantity
    FROM gone
    WHERE (item.order_no, item.sku_id) = (gone.order_no, gone.sku_id)
), unseated AS (
    DELETE FROM @order_seat AS sold USING gone
    WHERE (sold.order_no, sold.sku_id) = (gone.order_no, gone.sku_id) AND seat = ANY (gone.seats)
    RETURNING sold.sku_id, seat
), bought AS (
    UPDATE @purchase AS purchase SET quantity = purchase.quantity - less.quantity
    FROM (SELECT sku_id, holder, sum(quantity) AS quantity FROM gone GROUP BY sku_id, holder) AS less
    WHERE (purchase.sku_id, purchase.holder) = (less.sku_id, less.holder)
    RETURNING purchase.sku_id, purchase.holder, purchase.quantity
), counted AS (
    UPDATE @sku AS sku SET sold = sold - (SELECT sum(quantity) FROM gone WHERE sku_id = sku.id)
    WHERE id = ANY (ARRAY(SELECT DISTINCT sku_id FROM gone))
    RETURNING id, version, sold
), noted AS (
    INSERT INTO @stock_change (sku_id) SELECT id FROM counted RETURNING sku_id, seq
)
SELECT
    id AS sku_id, version, sold, seq,
    (
        SELECT coalesce(json_agg(json_build_array(seat, CASE WHEN withheld.seat IS NULL THEN 0 ELSE 2 END)), '[]')
        FROM unseated LEFT JOIN @withheld_seat AS withheld USING (sku_id, seat)
        WHERE sku_id = id
    ) AS seats,
    (SELECT coalesce(json_agg(json_build_array(holder, quantity)), '[]') FROM bought WHERE sku_id = id) AS bought
FROM counted JOIN noted ON noted.sku_id = id
