ALTER TABLE product
    -- The most one holder may hold and buy over all SKUs of one showing.
    ADD COLUMN holder_limit integer CHECK (holder_limit > 0),
    ADD COLUMN sale_stopped boolean NOT NULL DEFAULT false;
CREATE INDEX ON product (id) WHERE holder_limit IS NOT NULL;

ALTER TABLE sku
    ADD COLUMN grade text CONSTRAINT grade_is_a_label CHECK (grade IS NULL OR grade::label IS NOT NULL),
    ADD COLUMN section text CONSTRAINT section_is_a_label CHECK (section IS NULL OR section::label IS NOT NULL),
    -- The seats after which an aisle runs.
    ADD COLUMN aisles text[],
    ADD COLUMN sale_from timestamptz CHECK (sale_from BETWEEN '1970-01-01Z' AND '9999-01-01Z'),
    ADD COLUMN sale_until timestamptz CHECK (sale_until BETWEEN '1970-01-01Z' AND '9999-01-01Z'),
    -- The last day of a pass.
    ADD COLUMN valid_until date,
    ADD CONSTRAINT valid_for_at_most_a_year CHECK (valid_until BETWEEN date AND date + 366),
    ADD COLUMN sale_stopped boolean NOT NULL DEFAULT false,
    ADD COLUMN cancelled boolean NOT NULL DEFAULT false,
    -- Its seats are its own, though another SKU of its showing has seats of the same names.
    ADD COLUMN kept_apart boolean NOT NULL DEFAULT false,
    -- The other SKUs that draw on any of its seats, or on its capacity. Only triggers write it.
    ADD COLUMN peers text[];
CREATE INDEX ON sku (product_id) WHERE valid_until IS NOT NULL;
CREATE INDEX ON sku (sale_from) WHERE sale_from IS NOT NULL;
CREATE INDEX ON sku (product_id, date) WHERE sale_stopped OR cancelled;

-- Within one place, a seat's name means one seat.
CREATE FUNCTION place_of(of_sku sku) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN of_sku.kept_apart THEN jsonb_build_array(of_sku.id)
        ELSE jsonb_build_array(of_sku.product_id, of_sku.date, of_sku.start, of_sku.section)
    END::text
$$;

-- Each pair of SKUs that draw on the same stock, among those of these products on these dates.
CREATE FUNCTION sharing(products text[], dates date[]) RETURNS TABLE (sku_id text, peer text)
LANGUAGE sql STABLE SET search_path FROM CURRENT SET jit = off AS $$
    WITH placed AS (
        SELECT id, seats, count(*) OVER place AS skus, min(id) OVER place AS place
        FROM sku
        WHERE (product_id, date) IN (SELECT * FROM unnest(products, dates))
          AND (seats IS NOT NULL OR section IS NOT NULL)
        WINDOW place AS (PARTITION BY place_of(sku))
    ), sharers AS (
        -- The counted SKUs of a place meet under the seat NULL.
        SELECT DISTINCT array_agg(id) AS ids
        FROM placed LEFT JOIN LATERAL unnest(seats) AS seat ON true
        WHERE skus > 1 AND (seat IS NULL) = (seats IS NULL)
        GROUP BY place, seat COLLATE "C"
        HAVING count(*) > 1
    )
    SELECT DISTINCT one, other FROM sharers, unnest(ids) AS one, unnest(ids) AS other WHERE one <> other
$$;

-- Stored SKUs whose seat names overlap may be two prices or two halls. They stay as they are sold.
UPDATE sku SET kept_apart = true
WHERE id IN (
    SELECT sku_id
    FROM (
        SELECT array_agg(product_id) AS products, array_agg(date) AS dates
        FROM (SELECT product_id, date FROM sku WHERE seats IS NOT NULL GROUP BY 1, 2 HAVING count(*) > 1) AS days
    ) AS crowded, sharing(products, dates)
);

-- Giving it a section says which it is.
CREATE FUNCTION end_keeping_apart() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.kept_apart := false;
    RETURN NEW;
END $$;

CREATE TRIGGER sectioned BEFORE UPDATE OF section ON sku FOR EACH ROW
    WHEN (OLD.kept_apart AND NEW.section IS DISTINCT FROM OLD.section)
    EXECUTE FUNCTION end_keeping_apart();

ALTER TABLE order_seat ADD COLUMN place text COLLATE "C";
UPDATE order_seat SET place = coalesce((SELECT place_of(sku) FROM sku WHERE id = sku_id), sku_id);
-- It is checked at the commit, so that showings may pass through each other's dates as they move.
ALTER TABLE order_seat
    ALTER COLUMN place SET NOT NULL,
    ADD CONSTRAINT uk_showing_seat UNIQUE (place, seat) DEFERRABLE INITIALLY DEFERRED;

CREATE FUNCTION place_seat() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    NEW.place := (SELECT place_of(sku) FROM sku WHERE id = NEW.sku_id);
    RETURN NEW;
END $$;

CREATE TRIGGER placed BEFORE INSERT ON order_seat FOR EACH ROW WHEN (NEW.place IS NULL)
    EXECUTE FUNCTION place_seat();

-- It runs as its owner, since whoever edits the catalog need have no right to change orders.
CREATE FUNCTION move_sold_seats() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE order_seat SET place = (SELECT place_of(sku) FROM sku WHERE id = NEW.id) WHERE sku_id = NEW.id;
    RETURN NULL;
END $$;

CREATE TRIGGER replaced AFTER UPDATE OF product_id, date, start, section, kept_apart ON sku FOR EACH ROW
    WHEN (NEW.sold > 0 AND place_of(NEW) <> place_of(OLD))
    EXECUTE FUNCTION move_sold_seats();

-- Counted SKUs of one section may together sell the largest of their capacities.
CREATE FUNCTION keep_within_section() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF (SELECT sum(sold) > max(capacity)
        FROM (SELECT sold, capacity FROM sku WHERE id = ANY (NEW.peers || NEW.id) FOR NO KEY UPDATE) AS section)
    THEN
        RAISE check_violation USING CONSTRAINT = 'sold_within_section', MESSAGE = format(
            'SKU %s and those that share its capacity would sell more than section %s has', NEW.id, NEW.section);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER sold_within_section AFTER UPDATE OF sold ON sku FOR EACH ROW
    WHEN (NEW.sold > OLD.sold AND NEW.peers IS NOT NULL AND NEW.seats IS NULL)
    EXECUTE FUNCTION keep_within_section();

-- Seats that an operator keeps off sale.
CREATE TABLE withheld_seat (
    sku_id text COLLATE "C" NOT NULL REFERENCES sku ON DELETE CASCADE ON UPDATE CASCADE,
    seat text NOT NULL,
    PRIMARY KEY (sku_id, seat)
);

CREATE FUNCTION restock_withheld() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF EXISTS (SELECT FROM changed_rows) THEN
        WITH raised AS (UPDATE sku SET version = version WHERE id IN (SELECT sku_id FROM changed_rows) RETURNING id)
        INSERT INTO stock_change (sku_id) SELECT id FROM raised;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER inserted AFTER INSERT ON withheld_seat REFERENCING NEW TABLE AS changed_rows
    EXECUTE FUNCTION restock_withheld();
CREATE TRIGGER deleted AFTER DELETE ON withheld_seat REFERENCING OLD TABLE AS changed_rows
    EXECUTE FUNCTION restock_withheld();

-- SKUs whose time has changed, until their buyers have been told.
CREATE TABLE sku_move (
    seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sku_id text NOT NULL
);

-- Showings whose holds and orders are still being ended.
CREATE TABLE show_cancellation (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sku_ids text[] NOT NULL,
    showing text NOT NULL,
    note text NOT NULL
);

-- Brings `peers` up to date on these products' dates, and has Redis read again each SKU that is
-- judged together with others. The caller has announced the products, which keeps rivals waiting.
CREATE FUNCTION link_skus(products text[], dates date[]) RETURNS void
LANGUAGE sql SET search_path FROM CURRENT SET jit = off AS $$
    WITH found AS (
        SELECT sku_id, array_agg(peer ORDER BY peer) AS peers FROM sharing(products, dates) GROUP BY sku_id
    ), outdated AS (
        SELECT id, found.peers
        FROM sku LEFT JOIN found ON sku_id = id
        WHERE (product_id, date) IN (SELECT * FROM unnest(products, dates))
          AND (found.peers IS NOT NULL
               OR sku.peers IS NOT NULL
               OR product_id IN (SELECT id FROM product WHERE holder_limit IS NOT NULL))
    ), linked AS (
        UPDATE sku SET peers = outdated.peers FROM outdated WHERE sku.id = outdated.id RETURNING sku.id
    )
    INSERT INTO stock_change (sku_id) SELECT id FROM linked;

    -- A seat stays withheld under a new price, whatever becomes of the earlier ones.
    INSERT INTO withheld_seat (sku_id, seat)
    SELECT id, seat
    FROM sku, LATERAL (
        SELECT seat FROM withheld_seat WHERE sku_id = ANY (peers) INTERSECT SELECT unnest(seats)
    ) AS withheld
    WHERE (product_id, date) IN (SELECT * FROM unnest(products, dates)) AND peers IS NOT NULL
    ON CONFLICT DO NOTHING
$$;

-- Locks the rows that link_skus will write. It comes before the announcement, since a rival that has
-- one of them would go on to wait for that.
CREATE FUNCTION lock_linked_skus(products text[], dates date[]) RETURNS void
LANGUAGE sql SET search_path FROM CURRENT SET jit = off AS $$
    SELECT count(*) FROM (
        SELECT FROM sku
        WHERE (product_id, date) IN (SELECT * FROM unnest(products, dates))
          AND (peers IS NOT NULL OR product_id IN (SELECT id FROM product WHERE holder_limit IS NOT NULL))
        ORDER BY id FOR NO KEY UPDATE
    ) AS locked
$$;

CREATE FUNCTION skus_added_or_deleted() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    products text[];
    dates date[];
BEGIN
    SELECT array_agg(product_id), array_agg(date) INTO products, dates
    FROM changed_rows
    WHERE seats IS NOT NULL
       OR section IS NOT NULL
       OR peers IS NOT NULL
       OR product_id IN (SELECT id FROM product WHERE holder_limit IS NOT NULL);
    IF products IS NOT NULL THEN
        PERFORM lock_linked_skus(products, dates);
    END IF;

    PERFORM announce_products(ARRAY(SELECT DISTINCT product_id FROM changed_rows));
    IF TG_OP = 'DELETE' THEN
        INSERT INTO stock_change (sku_id) SELECT id FROM changed_rows;
    ELSIF EXISTS (SELECT FROM sku WHERE sale_stopped OR cancelled) THEN
        -- A grade that is added to a showing does not open that showing's sale.
        UPDATE sku SET sale_stopped = halted.sale_stopped, cancelled = halted.cancelled
        FROM changed_rows AS added, sku AS halted
        WHERE sku.id = added.id
          AND (halted.sale_stopped OR halted.cancelled)
          AND (halted.product_id, halted.date) = (added.product_id, added.date)
          AND halted.start IS NOT DISTINCT FROM added.start
          AND halted.id NOT IN (SELECT id FROM changed_rows);
    END IF;

    IF products IS NOT NULL THEN
        PERFORM link_skus(products, dates);
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION skus_updated() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    skus text[];
    edited_products text[];
    products text[];
    dates date[];
BEGIN
    -- A sale changes only sold and version, and is no change to the product.
    SELECT array_agg(DISTINCT side.id), array_agg(DISTINCT side.product_id) INTO skus, edited_products
    FROM new_rows AS n FULL JOIN old_rows AS o USING (id),
         LATERAL (VALUES (n.id, n.product_id), (o.id, o.product_id)) AS side (id, product_id)
    WHERE side.id IS NOT NULL
      AND (n.product_id, n.date, n.start, n.price, n.guests, n.capacity, n.seats, n.holder_limit, n.withdrawn,
           n.grade, n.section, n.aisles, n.sale_from, n.sale_until, n.valid_until, n.sale_stopped, n.cancelled,
           n.kept_apart)
          IS DISTINCT FROM
          (o.product_id, o.date, o.start, o.price, o.guests, o.capacity, o.seats, o.holder_limit, o.withdrawn,
           o.grade, o.section, o.aisles, o.sale_from, o.sale_until, o.valid_until, o.sale_stopped, o.cancelled,
           o.kept_apart);
    IF skus IS NULL THEN
        RETURN NULL;
    END IF;

    -- Aisles and a capacity count too, since those of one SKU hold for its peers.
    SELECT array_agg(side.product_id), array_agg(side.date) INTO products, dates
    FROM new_rows AS n FULL JOIN old_rows AS o USING (id),
         LATERAL (VALUES (n.product_id, n.date), (o.product_id, o.date)) AS side (product_id, date)
    WHERE (n.product_id, n.date, n.start, n.section, n.kept_apart, n.seats, n.aisles, n.capacity)
          IS DISTINCT FROM (o.product_id, o.date, o.start, o.section, o.kept_apart, o.seats, o.aisles, o.capacity)
      AND (num_nonnulls(n.seats, o.seats, n.section, o.section) > 0
           OR side.product_id IN (SELECT id FROM product WHERE holder_limit IS NOT NULL));
    IF products IS NOT NULL THEN
        PERFORM lock_linked_skus(products, dates);
    END IF;

    INSERT INTO stock_change (sku_id) SELECT unnest(skus);
    PERFORM announce_products(edited_products);

    INSERT INTO sku_move (sku_id)
    SELECT id
    FROM new_rows AS n JOIN old_rows AS o USING (id)
    WHERE (n.date, n.start, n.valid_until) IS DISTINCT FROM (o.date, o.start, o.valid_until);

    IF products IS NOT NULL THEN
        PERFORM link_skus(products, dates);
    END IF;
    RETURN NULL;
END $$;

DROP TRIGGER inserted ON sku;
DROP TRIGGER deleted ON sku;
DROP TRIGGER updated ON sku;
DROP FUNCTION sku_changed;
CREATE TRIGGER inserted AFTER INSERT ON sku REFERENCING NEW TABLE AS changed_rows
    EXECUTE FUNCTION skus_added_or_deleted();
CREATE TRIGGER deleted AFTER DELETE ON sku REFERENCING OLD TABLE AS changed_rows
    EXECUTE FUNCTION skus_added_or_deleted();
CREATE TRIGGER updated AFTER UPDATE ON sku REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
    EXECUTE FUNCTION skus_updated();

DROP TRIGGER restocked ON product;
CREATE TRIGGER restocked AFTER UPDATE OF hidden, withdrawn, holder_limit, sale_stopped ON product FOR EACH ROW
    WHEN ((OLD.hidden OR OLD.withdrawn, OLD.holder_limit, OLD.sale_stopped)
          IS DISTINCT FROM (NEW.hidden OR NEW.withdrawn, NEW.holder_limit, NEW.sale_stopped))
    EXECUTE FUNCTION restock_product();

-- These two look for sold seats by EXCEPT, since `<> ALL` would compare each with a whole stadium.

CREATE OR REPLACE FUNCTION keep_sold_stock() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    lost text;
BEGIN
    IF TG_OP = 'DELETE' OR NEW.id <> OLD.id OR (NEW.seats IS NULL) <> (OLD.seats IS NULL) THEN
        RAISE check_violation USING MESSAGE = format(
            'SKU %s has %s sold, so it cannot be deleted, renamed or switched between seats and a count', OLD.id, OLD.sold);
    END IF;
    SELECT seat INTO lost FROM order_seat WHERE sku_id = OLD.id EXCEPT SELECT unnest(NEW.seats) LIMIT 1;
    IF FOUND THEN
        RAISE check_violation USING MESSAGE = format('seat %s of SKU %s is sold, so it cannot be removed', lost, OLD.id);
    END IF;
    RETURN NEW;
END $$;

CREATE OR REPLACE FUNCTION stock_with_sales(of_sku text, sold integer, stated integer, stated_seats text[])
RETURNS TABLE (capacity integer, seats text[], overbooked integer)
LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT greatest(stated, sold), NULL::text[], greatest(sold - stated, 0)
    WHERE stated_seats IS NULL
    UNION ALL
    SELECT stated + count(*)::integer, stated_seats || array_agg(seat ORDER BY seat), count(*)::integer
    FROM (SELECT seat FROM order_seat WHERE sku_id = of_sku EXCEPT SELECT unnest(stated_seats)) AS gone
    HAVING stated_seats IS NOT NULL
$$;

ALTER TABLE hold
    ADD COLUMN adjustments jsonb NOT NULL DEFAULT '[]',
    -- Since when, if it does.
    ADD COLUMN awaits_deposit timestamptz CHECK (awaits_deposit BETWEEN '1970-01-01Z' AND '9999-01-01Z');
CREATE INDEX ON hold (holder) WHERE state = 'held';

-- An item carries the time that its buyer was last told of. Holds that can no longer be paid for
-- are left as they are.
UPDATE hold
SET items = (
    SELECT jsonb_agg(
               item || jsonb_strip_nulls(jsonb_build_object('date', date, 'start', to_char(start, 'HH24:MI')))
               ORDER BY number)
    FROM jsonb_array_elements(items) WITH ORDINALITY AS listed (item, number)
    LEFT JOIN sku ON sku.id = item ->> 'sku_id'
)
WHERE items @? 'strict $[0].sku_id'
  AND (state IN ('held', 'confirmed') OR expires_at > now() - interval '5 days')
  AND created_at BETWEEN '1970-01-01Z' AND '9999-01-01Z'
  AND expires_at BETWEEN '1970-01-01Z' AND '9999-01-01Z';

CREATE INDEX ON orders (holder, created_at);

-- How much of the quantity no longer stands.
ALTER TABLE order_item ADD COLUMN cancelled integer NOT NULL DEFAULT 0, ADD CHECK (cancelled BETWEEN 0 AND quantity);
UPDATE order_item SET cancelled = quantity
WHERE order_no IN (SELECT order_no FROM orders WHERE cancelled_at IS NOT NULL);

-- Money that must go back: for a payment that bought nothing, or for a cancellation.
CREATE TABLE refund (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- A payment's refund_reason, 'cancelled' or 'show_cancelled'.
    reason text NOT NULL,
    payment_ref text NOT NULL,
    order_no text NOT NULL,
    hold_id text NOT NULL,
    payer text,
    amount bigint NOT NULL CHECK (amount >= 0),
    -- What a cancellation took out of the order, and what it was asked to. Otherwise both are NULL.
    items jsonb,
    request jsonb,
    cancel_ref text,
    note text NOT NULL DEFAULT '',
    at timestamptz NOT NULL DEFAULT clock_timestamp() CHECK (at BETWEEN '1970-01-01Z' AND '9999-01-01Z'),
    -- When the shop said that it had paid the money back.
    refunded_at timestamptz CHECK (refunded_at BETWEEN '1970-01-01Z' AND '9999-01-01Z'),
    UNIQUE (order_no, cancel_ref)
);
CREATE INDEX ON refund (id) WHERE refunded_at IS NULL AND amount > 0;

INSERT INTO refund (reason, payment_ref, order_no, hold_id, payer, amount, items, at)
SELECT reason, payment_ref, order_no, hold_id, payer, amount, items, least(greatest(at, '1970-01-01Z'), now())
FROM (
    SELECT refund_reason AS reason, payment_ref, order_no, hold_id, payer, amount, NULL AS items, at
    FROM payment
    WHERE refund_reason IS NOT NULL
    UNION ALL
    SELECT 'cancelled', payment_ref, order_no, hold_id::text, payer, orders.total, items, cancelled_at
    FROM orders JOIN hold ON hold.id = hold_id
    WHERE cancelled_at IS NOT NULL
) AS earlier
ORDER BY earlier.at;

-- A role that could work on the older tables can work on these.
DO $$
DECLARE
    access record;
BEGIN
    FOR access IN
        SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role, tables
        FROM (VALUES ('orders', 'refund, show_cancellation'), ('stock_change', 'sku_move'), ('sku', 'withheld_seat'))
                 AS follows (model, tables)
             JOIN pg_class ON oid = model::regclass,
             aclexplode(relacl)
    LOOP
        EXECUTE format('GRANT %s ON %s TO %s', access.privilege_type, access.tables, access.role);
    END LOOP;
END $$;
