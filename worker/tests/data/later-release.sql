-- What a later release might do to the busiest tables, for the tests of upgrades.
ALTER TABLE sku ADD COLUMN later text;
ALTER TABLE hold ADD COLUMN later text;
ALTER TABLE payment ADD COLUMN later text;
ALTER TABLE orders ADD COLUMN later boolean NOT NULL DEFAULT false;
ALTER TABLE outbox ADD COLUMN later text;
CREATE TABLE later (id bigint PRIMARY KEY);
