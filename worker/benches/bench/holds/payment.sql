SELECT n, lpad(to_hex(n), 32, '0') AS id FROM nextval('@payments') AS n \gset
BEGIN;
UPDATE @hold SET state = 'confirmed', revision = revision + 1 WHERE id = :id::text::uuid;
INSERT INTO @payment (payment_ref, hold_id, order_no, payer, amount) VALUES (:n, :id, :n, 'buyer', 50000);
INSERT INTO @orders (order_no, hold_id, payment_ref, holder, payer, total)
VALUES (:n, :id::text::uuid, :n, 'buyer-' || :n, 'buyer', 50000);
INSERT INTO @order_item (order_no, sku_id, quantity, unit_price) VALUES (:n, 'hot', 1, 50000);
INSERT INTO @purchase AS earlier (sku_id, holder, quantity) VALUES ('hot', 'buyer-' || :n, 1)
ON CONFLICT (sku_id, holder) DO UPDATE SET quantity = earlier.quantity + 1;
INSERT INTO @hold_history (hold_id, at, event, detail) VALUES (:id::text::uuid, now(), 'confirmed', 'order ' || :n);
INSERT INTO @outbox (aggregatetype, aggregateid, type, payload)
SELECT 'hold', id, 'OrderConfirmed', to_jsonb(hold) FROM @hold AS hold WHERE id = :id::text::uuid;
UPDATE @sku SET sold = sold + 1 WHERE id = 'hot';
COMMIT;
