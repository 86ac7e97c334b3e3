-- Writes the payments $1, with an order or a refund for each, and the items $2 of those orders.
-- The SKUs and the holds are locked. It returns each SKU's `Count`.
WITH settled AS (
    SELECT * FROM json_to_recordset($1::json) AS (
        payment_ref text, hold_id text, order_no text, payer text, amount bigint, refund_reason text, holder text
    )
), sold AS (
    SELECT * FROM json_to_recordset($2::json) AS (
        order_no text, holder text, sku_id text COLLATE "C", quantity integer, unit_price bigint, seats text[],
        place text, has_moved boolean
    )
), paid AS (
    INSERT INTO @payment (payment_ref, hold_id, order_no, payer, amount, refund_reason)
    SELECT payment_ref, hold_id, order_no, payer, amount, refund_reason FROM settled
), owed AS (
    INSERT INTO @refund (reason, payment_ref, order_no, hold_id, payer, amount)
    SELECT refund_reason, payment_ref, order_no, hold_id, payer, amount FROM settled
    WHERE refund_reason IS NOT NULL
), ended AS (
    UPDATE @hold SET state = 'confirmed', revision = revision + 1
    WHERE id = ANY (ARRAY(SELECT hold_id::uuid FROM settled WHERE refund_reason IS NULL))
), ordered AS (
    INSERT INTO @orders (order_no, hold_id, payment_ref, holder, payer, total)
    SELECT order_no, hold_id::uuid, payment_ref, holder, payer, amount FROM settled
    WHERE refund_reason IS NULL
), itemised AS (
    INSERT INTO @order_item (order_no, sku_id, quantity, unit_price)
    SELECT order_no, sku_id, quantity, unit_price FROM sold
), seated AS (
    INSERT INTO @order_seat (sku_id, seat, order_no, place)
    SELECT sku_id, unnest(seats), order_no, place FROM sold
    RETURNING sku_id, seat
), bought AS (
    INSERT INTO @purchase AS earlier (sku_id, holder, quantity)
    SELECT sku_id, holder, sum(quantity) FROM sold GROUP BY sku_id, holder
    ON CONFLICT (sku_id, holder) DO UPDATE SET quantity = earlier.quantity + excluded.quantity
    RETURNING sku_id, holder, quantity
), untold AS (
    -- A buyer who pays late may not have heard that the showing has moved.
    INSERT INTO @sku_move (sku_id) SELECT DISTINCT sku_id FROM sold WHERE has_moved
), counted AS (
    UPDATE @sku AS sku
    SET sold = sku.sold + (SELECT sum(quantity) FROM sold WHERE sku_id = sku.id)
    WHERE id = ANY (ARRAY(SELECT DISTINCT sku_id FROM sold))
    RETURNING id, version, sku.sold
)
SELECT
    id AS sku_id, version, counted.sold,
    (SELECT coalesce(json_agg(json_build_array(seat, 1)), '[]') FROM seated WHERE sku_id = id) AS seats,
    (SELECT json_agg(json_build_array(holder, quantity)) FROM bought WHERE sku_id = id) AS bought
FROM counted
