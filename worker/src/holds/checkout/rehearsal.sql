-- What a confirmation reads and writes. EXPLAIN checks each grant, and runs nothing.
EXPLAIN INSERT INTO @payment (payment_ref) SELECT payment_ref FROM @payment;
EXPLAIN INSERT INTO @refund (reason) VALUES (NULL);
EXPLAIN INSERT INTO @sku_move (sku_id) VALUES (NULL);
EXPLAIN SELECT recoveries FROM @hold_recovery;
EXPLAIN INSERT INTO @hold (id) SELECT id FROM @hold;
EXPLAIN UPDATE @hold SET state = state;
EXPLAIN INSERT INTO @orders (order_no) VALUES (NULL);
EXPLAIN UPDATE @sku SET sold = sold;
EXPLAIN INSERT INTO @order_item (order_no) VALUES (NULL);
EXPLAIN INSERT INTO @order_seat (order_no) VALUES (NULL);
EXPLAIN INSERT INTO @purchase (quantity) SELECT quantity FROM @purchase;
EXPLAIN UPDATE @purchase SET quantity = 0;
EXPLAIN INSERT INTO @hold_history (hold_id) VALUES (NULL);
EXPLAIN INSERT INTO @outbox (payload) VALUES (NULL)
