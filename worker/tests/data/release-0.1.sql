-- What release 0.1 stored, by pg_dump. Never edit it: every later release must open it.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA release_fixture;
CREATE DOMAIN release_fixture.label AS text
	CONSTRAINT label_check CHECK ((((length(VALUE) >= 1) AND (length(VALUE) <= 200)) AND (VALUE !~ '[\x01-\x1f]'::text)));
CREATE FUNCTION release_fixture.announce_products(ids text[]) RETURNS void
    LANGUAGE sql
    SET search_path TO 'release_fixture', 'pg_temp'
    AS $$
    WITH raised AS (
        INSERT INTO product_version AS v SELECT DISTINCT id, 1 FROM unnest(ids) AS id ORDER BY 1
        ON CONFLICT (product_id) DO UPDATE SET version = v.version + 1
        RETURNING product_id, version
    ), waiting AS (
        INSERT INTO index_backlog (product_id, version) SELECT * FROM raised
    )
    INSERT INTO outbox (aggregatetype, aggregateid, type, payload)
    SELECT 'product', product_id, 'ProductChanged', jsonb_build_object('product_id', product_id, 'version', version)
    FROM raised
$$;
CREATE FUNCTION release_fixture.count_seats() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'release_fixture', 'pg_temp'
    AS $$
BEGIN
    NEW.capacity := cardinality(NEW.seats);
    IF NEW.capacity <> (SELECT count(DISTINCT seat::label) FROM unnest(NEW.seats) AS seat) THEN
        RAISE check_violation USING MESSAGE = format('SKU %s names a seat twice, or a NULL seat', NEW.id);
    END IF;
    RETURN NEW;
END $$;
CREATE FUNCTION release_fixture.keep_sold_stock() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'release_fixture', 'pg_temp'
    AS $$
DECLARE
    lost text;
BEGIN
    IF TG_OP = 'DELETE' OR NEW.id <> OLD.id OR (NEW.seats IS NULL) <> (OLD.seats IS NULL) THEN
        RAISE check_violation USING MESSAGE = format(
            'SKU %s has %s sold, so it cannot be deleted, renamed or switched between seats and a count', OLD.id, OLD.sold);
    END IF;
    SELECT seat INTO lost FROM order_seat WHERE sku_id = OLD.id AND seat <> ALL (NEW.seats) LIMIT 1;
    IF FOUND THEN
        RAISE check_violation USING MESSAGE = format('seat %s of SKU %s is sold, so it cannot be removed', lost, OLD.id);
    END IF;
    RETURN NEW;
END $$;
CREATE FUNCTION release_fixture.product_changed() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'release_fixture', 'pg_temp'
    AS $$
BEGIN
    IF TG_OP = 'UPDATE' THEN
        PERFORM announce_products(ARRAY(
            SELECT id FROM ((TABLE new_rows EXCEPT TABLE old_rows) UNION ALL (TABLE old_rows EXCEPT TABLE new_rows)) AS d));
    ELSE
        PERFORM announce_products(ARRAY(SELECT id FROM changed_rows));
    END IF;
    RETURN NULL;
END $$;
CREATE FUNCTION release_fixture.raise_stock_version() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'release_fixture', 'pg_temp'
    AS $$
BEGIN
    NEW.version := nextval('stock_version');
    RETURN NEW;
END $$;
CREATE FUNCTION release_fixture.refuse_truncate() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE EXCEPTION 'TRUNCATE of % would leave no trace for the search index; use DELETE', TG_TABLE_NAME;
END $$;
CREATE FUNCTION release_fixture.sku_changed() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'release_fixture', 'pg_temp'
    AS $$
DECLARE
    skus text[];
    products text[];
BEGIN
    IF TG_OP = 'INSERT' THEN
        products := ARRAY(SELECT DISTINCT product_id FROM changed_rows);
    ELSIF TG_OP = 'DELETE' THEN
        SELECT array_agg(id), array_agg(DISTINCT product_id) INTO skus, products FROM changed_rows;
    ELSE
        -- A sale changes only sold and version, and is no change to the product.
        WITH n AS (SELECT id, product_id, date, start, price, guests, capacity, seats, holder_limit FROM new_rows),
             o AS (SELECT id, product_id, date, start, price, guests, capacity, seats, holder_limit FROM old_rows)
        SELECT array_agg(DISTINCT id), array_agg(DISTINCT product_id) INTO skus, products
        FROM ((TABLE n EXCEPT TABLE o) UNION ALL (TABLE o EXCEPT TABLE n)) AS d;
    END IF;
    IF cardinality(products) > 0 THEN
        INSERT INTO stock_change (sku_id) SELECT unnest(skus);
        PERFORM announce_products(products);
    END IF;
    RETURN NULL;
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE release_fixture._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE release_fixture.audit (
    id uuid NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    reason text,
    receipt jsonb
);
CREATE TABLE release_fixture.embedding (
    model text NOT NULL,
    text_hash bytea NOT NULL,
    vector bytea NOT NULL
);
CREATE TABLE release_fixture.hold (
    id uuid NOT NULL,
    token text NOT NULL,
    holder text NOT NULL,
    state text NOT NULL,
    revision integer NOT NULL,
    items jsonb NOT NULL,
    total bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    idempotency_key text,
    request_hash text,
    voided uuid[] DEFAULT '{}'::uuid[] NOT NULL,
    CONSTRAINT hold_state_check CHECK ((state = ANY (ARRAY['held'::text, 'released'::text, 'expired'::text, 'confirmed'::text])))
);
CREATE TABLE release_fixture.hold_history (
    hold_id uuid NOT NULL,
    seq bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    recorded_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    event text NOT NULL,
    detail text NOT NULL
);
ALTER TABLE release_fixture.hold_history ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME release_fixture.hold_history_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE release_fixture.index_backlog (
    product_id text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    since timestamp with time zone DEFAULT now() NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05', vacuum_truncate=off);
CREATE TABLE release_fixture.index_dead_letter (
    product_id text NOT NULL COLLATE pg_catalog."C",
    cause text NOT NULL,
    detail text NOT NULL,
    payload text NOT NULL,
    parked_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE release_fixture.order_item (
    order_no text NOT NULL,
    sku_id text NOT NULL COLLATE pg_catalog."C",
    quantity integer NOT NULL,
    unit_price bigint NOT NULL,
    CONSTRAINT order_item_quantity_check CHECK ((quantity > 0))
);
CREATE TABLE release_fixture.order_seat (
    sku_id text NOT NULL COLLATE pg_catalog."C",
    seat text NOT NULL,
    order_no text NOT NULL
);
CREATE TABLE release_fixture.orders (
    order_no text NOT NULL,
    hold_id uuid NOT NULL,
    payment_ref text NOT NULL,
    holder text NOT NULL,
    payer text NOT NULL,
    total bigint NOT NULL,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    cancelled_at timestamp with time zone
);
CREATE TABLE release_fixture.outbox (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    aggregatetype character varying(255) NOT NULL,
    aggregateid character varying(255) NOT NULL,
    type character varying(255) NOT NULL,
    payload jsonb,
    seq bigint NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_threshold='5000', vacuum_truncate=off);
CREATE TABLE release_fixture.outbox_parked (
    seq bigint NOT NULL,
    aggregatetype text NOT NULL,
    aggregateid text NOT NULL,
    cause text NOT NULL,
    detail text NOT NULL,
    parked_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE release_fixture.outbox_relay (
    one boolean DEFAULT true NOT NULL,
    holder text,
    fence bigint DEFAULT 0 NOT NULL,
    lease_since timestamp with time zone,
    lease_until timestamp with time zone,
    paused boolean DEFAULT false NOT NULL,
    sent bigint DEFAULT 0 NOT NULL,
    last_error text,
    error_since timestamp with time zone,
    CONSTRAINT outbox_relay_one_check CHECK (one)
);
CREATE TABLE release_fixture.outbox_sent (
    sent_at timestamp with time zone DEFAULT now() NOT NULL,
    first_written_at timestamp with time zone NOT NULL,
    events text NOT NULL
);
ALTER TABLE ONLY release_fixture.outbox_sent ALTER COLUMN events SET COMPRESSION lz4;
ALTER TABLE release_fixture.outbox ALTER COLUMN seq ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME release_fixture.outbox_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE release_fixture.paused_job (
    name text NOT NULL
);
CREATE TABLE release_fixture.payment (
    payment_ref text NOT NULL,
    hold_id text NOT NULL,
    order_no text NOT NULL,
    payer text,
    amount bigint NOT NULL,
    refund_reason text,
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    CONSTRAINT payment_refund_reason_check CHECK ((refund_reason = ANY (ARRAY['duplicate'::text, 'wrong_amount'::text, 'released'::text, 'sold_out'::text, 'unknown_hold'::text])))
);
CREATE TABLE release_fixture.plan_run (
    id uuid NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    actor text NOT NULL,
    text text NOT NULL,
    reply jsonb NOT NULL,
    trace json NOT NULL
);
CREATE TABLE release_fixture.product (
    id text NOT NULL COLLATE pg_catalog."C",
    category text NOT NULL,
    name text NOT NULL,
    description text DEFAULT ''::text NOT NULL,
    region text NOT NULL,
    district text DEFAULT ''::text NOT NULL,
    lat double precision,
    lng double precision,
    tags text[] DEFAULT '{}'::text[] NOT NULL,
    duration_min integer,
    min_age integer DEFAULT 0 NOT NULL,
    hours jsonb,
    CONSTRAINT product_category_check CHECK ((category = ANY (ARRAY['lodging'::text, 'food'::text, 'activity'::text, 'performance'::text]))),
    CONSTRAINT product_check CHECK (((lat IS NULL) = (lng IS NULL))),
    CONSTRAINT product_duration_min_check CHECK (((duration_min >= 1) AND (duration_min <= 1440))),
    CONSTRAINT product_hours_check CHECK ((jsonb_typeof(hours) = 'object'::text)),
    CONSTRAINT product_id_is_a_label CHECK (((id)::release_fixture.label IS NOT NULL)),
    CONSTRAINT product_lat_check CHECK (((lat >= ('-90'::integer)::double precision) AND (lat <= (90)::double precision))),
    CONSTRAINT product_lng_check CHECK (((lng >= ('-180'::integer)::double precision) AND (lng <= (180)::double precision))),
    CONSTRAINT product_min_age_check CHECK (((min_age >= 0) AND (min_age <= 120))),
    CONSTRAINT product_name_check CHECK ((name <> ''::text)),
    CONSTRAINT product_tags_check CHECK ((array_position(tags, NULL::text) IS NULL))
);
CREATE TABLE release_fixture.product_version (
    product_id text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL
);
CREATE TABLE release_fixture.purchase (
    sku_id text NOT NULL COLLATE pg_catalog."C",
    holder text NOT NULL,
    quantity integer NOT NULL,
    CONSTRAINT purchase_quantity_check CHECK ((quantity >= 0))
);
CREATE TABLE release_fixture.rebuild (
    id bigint NOT NULL,
    index_name text NOT NULL,
    phase text DEFAULT 'queued'::text NOT NULL,
    requested_by text NOT NULL,
    fence bigint DEFAULT 0 NOT NULL,
    restore_from text,
    expected bigint DEFAULT 0 NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    phase_since timestamp with time zone DEFAULT now() NOT NULL,
    phases jsonb DEFAULT '[]'::jsonb NOT NULL,
    finished_at timestamp with time zone,
    error text,
    replaced text,
    snapshot text,
    snapshot_state text,
    parts_deleted boolean DEFAULT false NOT NULL,
    CONSTRAINT rebuild_snapshot_state_check CHECK ((snapshot_state = ANY (ARRAY['wanted'::text, 'taken'::text, 'gone'::text])))
);
ALTER TABLE release_fixture.rebuild ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME release_fixture.rebuild_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE release_fixture.rebuild_part (
    rebuild_id bigint NOT NULL,
    part integer NOT NULL,
    after_id text NOT NULL COLLATE pg_catalog."C",
    last_id text COLLATE pg_catalog."C",
    exported integer,
    announced_at timestamp with time zone,
    loaded integer,
    parked integer DEFAULT 0 NOT NULL,
    loaded_at timestamp with time zone
);
CREATE TABLE release_fixture.rebuild_queue (
    seq bigint NOT NULL,
    product_id text NOT NULL
);
ALTER TABLE release_fixture.rebuild_queue ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME release_fixture.rebuild_queue_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE release_fixture.schedule (
    name text NOT NULL,
    last_due timestamp with time zone NOT NULL
);
CREATE TABLE release_fixture.search_index (
    name text NOT NULL,
    state text NOT NULL,
    layout jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    retire_at timestamp with time zone,
    CONSTRAINT search_index_state_check CHECK ((state = ANY (ARRAY['building'::text, 'loaded'::text, 'live'::text, 'previous'::text, 'retired'::text])))
);
CREATE SEQUENCE release_fixture.stock_version
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE release_fixture.sku (
    id text NOT NULL COLLATE pg_catalog."C",
    product_id text NOT NULL COLLATE pg_catalog."C",
    date date NOT NULL,
    start time without time zone,
    price bigint NOT NULL,
    guests integer DEFAULT 1 NOT NULL,
    capacity integer NOT NULL,
    seats text[],
    holder_limit integer,
    sold integer DEFAULT 0 NOT NULL,
    version bigint DEFAULT nextval('release_fixture.stock_version'::regclass) NOT NULL,
    CONSTRAINT sku_capacity_check CHECK ((capacity >= 0)),
    CONSTRAINT sku_date_check CHECK (((date >= '2000-01-01'::date) AND (date <= '2199-12-31'::date))),
    CONSTRAINT sku_guests_check CHECK (((guests >= 1) AND (guests <= 1000))),
    CONSTRAINT sku_holder_limit_check CHECK ((holder_limit > 0)),
    CONSTRAINT sku_id_is_a_label CHECK (((id)::release_fixture.label IS NOT NULL)),
    CONSTRAINT sku_price_check CHECK (((price >= 0) AND (price <= 1000000000))),
    CONSTRAINT sku_start_check CHECK ((start < '24:00:00'::time without time zone)),
    CONSTRAINT sold_within_capacity CHECK (((sold >= 0) AND (sold <= capacity)))
)
WITH (fillfactor='90');
CREATE TABLE release_fixture.stock_change (
    seq bigint NOT NULL,
    sku_id text NOT NULL
);
ALTER TABLE release_fixture.stock_change ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME release_fixture.stock_change_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE release_fixture.vector_backlog (
    product_id text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    claimed_until timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL
);
COPY release_fixture._sqlx_migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	outbox	2026-12-25 19:28:55.357705+00	t	\\x222422f3fe0999e16d0eaeabe86eb79e1b9ab18484d9710b75bb2f86b1cc7aabd1dba329ffe72f7586ce77497bc72d44	24612582
2	catalog	2026-12-25 19:28:55.357705+00	t	\\x56a8b40f16ef731026681b95fef6c4a3052ec1e4cf54324cf02e885d71951e7deafaa383ce8810318456a24c1d7c143d	46984227
3	holds	2026-12-25 19:28:55.357705+00	t	\\x9afae81ef8074f4da841ebc5aeab4877e683830fdcbd48fca2dedca7e059ec4b15d54efa46b1a3e06fa4f897ff93c952	56666308
4	indexing	2026-12-25 19:28:55.357705+00	t	\\x59cab472fff3e730b279eb03c5a30cf3a4352da53209909a058a43333252a0d12ae835ce1b14b3b8ccb7aa7e0ba81fb3	33237212
5	control	2026-12-25 19:28:55.357705+00	t	\\x7b14aad9adb3fbf0ed614c6d7de9bdab9130ac096fd8097a98eb3d2f3383473e1390d56ce7e225cc8346153b70b4604a	10600932
\.
COPY release_fixture.audit (id, at, actor, action, reason, receipt) FROM stdin;
01a2aead-b48f-743d-972c-0c990896352f	2026-12-25 19:29:09.275141+00	support	reindex	\N	{"id": "1", "message": "Rebuild 1 has been started."}
01a2aead-bd0d-7412-9f7f-1052e30bed61	2026-12-25 19:29:11.112188+00	worker	rebuild	\N	{"message": "rebuild 1 is done, and release_fixture-products-20261225-192909-2732 is live"}
\.
COPY release_fixture.embedding (model, text_hash, vector) FROM stdin;
\.
COPY release_fixture.hold (id, token, holder, state, revision, items, total, created_at, expires_at, idempotency_key, request_hash, voided) FROM stdin;
01a2aead-a5e8-7460-89bf-d92a3efea994	02aec0d464554a9f8f1a2bab3fa12e89	buyer	confirmed	2	[{"seats": ["A-1", "A-2"], "sku_id": "show-1", "quantity": 2, "unit_price": 50000}]	100000	2026-12-25 19:29:05.527+00	2026-12-25 19:44:05.527+00	fb590dd001a7fa3daf63bb6cc6135fdf	b3e808a3627de80b4bdf35725a668bb3	{}
01a2aead-aa71-763c-bdbe-14e77d12ee96	e834cd6debc4400b9364d48833517d88	other	held	1	[{"seats": ["A-3"], "sku_id": "show-1", "quantity": 1, "unit_price": 50000}]	50000	2026-12-25 19:29:06.719+00	2026-12-25 19:44:06.719+00	\N	\N	{}
\.
COPY release_fixture.hold_history (hold_id, seq, at, recorded_at, event, detail) FROM stdin;
01a2aead-a5e8-7460-89bf-d92a3efea994	1	2026-12-25 19:29:05.527+00	2026-12-25 19:29:05.555473+00	created	
01a2aead-a5e8-7460-89bf-d92a3efea994	2	2026-12-25 19:29:06.289216+00	2026-12-25 19:29:06.292743+00	confirmed	order ORDER-1, payment PAY-1 of ₩100,000 by buyer
01a2aead-a5e8-7460-89bf-d92a3efea994	3	2026-12-25 19:29:06.494687+00	2026-12-25 19:29:06.498489+00	refund_required	duplicate; order ORDER-1, payment PAY-2 of ₩100,000 by buyer
01a2aead-aa71-763c-bdbe-14e77d12ee96	4	2026-12-25 19:29:06.719+00	2026-12-25 19:29:06.813108+00	created	
\.
COPY release_fixture.index_backlog (product_id, version, since) FROM stdin;
\.
COPY release_fixture.index_dead_letter (product_id, cause, detail, payload, parked_at) FROM stdin;
\.
COPY release_fixture.order_item (order_no, sku_id, quantity, unit_price) FROM stdin;
ORDER-1	show-1	2	50000
\.
COPY release_fixture.order_seat (sku_id, seat, order_no) FROM stdin;
show-1	A-1	ORDER-1
show-1	A-2	ORDER-1
\.
COPY release_fixture.orders (order_no, hold_id, payment_ref, holder, payer, total, created_at, cancelled_at) FROM stdin;
ORDER-1	01a2aead-a5e8-7460-89bf-d92a3efea994	PAY-1	buyer	buyer	100000	2026-12-25 19:29:06.251451+00	\N
\.
COPY release_fixture.outbox (id, aggregatetype, aggregateid, type, payload, seq, written_at) FROM stdin;
079babd2-d62f-4290-8046-8e394a6853bb	주문 내역	1	Bad	{}	19	2026-12-25 19:29:12.026435+00
\.
COPY release_fixture.outbox_parked (seq, aggregatetype, aggregateid, cause, detail, parked_at) FROM stdin;
19	주문 내역	1	illegal_topic	"release_fixture.outbox.event.주문 내역" is not a topic name: up to 249 letters, digits, dots, _ and -	2026-12-25 19:29:12.053233+00
\.
COPY release_fixture.outbox_relay (one, holder, fence, lease_since, lease_until, paused, sent, last_error, error_since) FROM stdin;
t	\N	1	2026-12-25 19:28:57.342323+00	\N	f	18	\N	\N
\.
COPY release_fixture.outbox_sent (sent_at, first_written_at, events) FROM stdin;
2026-12-25 19:29:00.897901+00	2026-12-25 19:28:56.730445+00	[{"seq":1,"id":"f7fbddd0-a64c-4621-a28e-fd21b3acdb21","aggregatetype":"product","aggregateid":"activity-0","type":"ProductChanged","payload":"{\\"version\\": 1, \\"product_id\\": \\"activity-0\\"}","written_at":"2026-12-25T19:28:56.730445Z"},{"seq":2,"id":"85025b37-c429-4b20-be24-292ff495cee8","aggregatetype":"product","aggregateid":"activity-1","type":"ProductChanged","payload":"{\\"version\\": 1, \\"product_id\\": \\"activity-1\\"}","written_at":"2026-12-25T19:28:56.730860Z"},{"seq":3,"id":"66508663-3474-4cf8-8d98-1b65bddd3d5b","aggregatetype":"product","aggregateid":"activity-2","type":"ProductChanged","payload":"{\\"version\\": 1, \\"product_id\\": \\"activity-2\\"}","written_at":"2026-12-25T19:28:56.730897Z"},{"seq":4,"id":"b0a718cf-49a5-4ad0-a27e-4c0c1e15dde6","aggregatetype":"product","aggregateid":"food-0","type":"ProductChanged","payload":"{\\"version\\": 1, \\"product_id\\": \\"food-0\\"}","written_at":"2026-12-25T19:28:56.730932Z"},{"seq":5,"id":"fcbbba1b-8fe4-499c-9d2c-1550d2fb65f5","aggregatetype":"product","aggregateid":"food-1","type":"ProductChanged","payload":"{\\"version\\": 1, \\"product_id\\": \\"food-1\\"}","written_at":"2026-12-25T19:28:56.730962Z"},{"seq":6,"id":"771f3ba5-e717-4275-b8e0-ef896401e222","aggregatetype":"product","aggregateid":"food-2","type":"ProductChanged","payload":"{\\"version\\": 1, \\"product_id\\": \\"food-2\\"}","written_at":"2026-12-25T19:28:56.731012Z"},{"seq":7,"id":"d5d14722-fd17-47cf-b570-067ec1800ce7","aggregatetype":"product","aggregateid":"show","type":"ProductChanged","payload":"{\\"version\\": 1, \\"product_id\\": \\"show\\"}","written_at":"2026-12-25T19:28:56.731040Z"},{"seq":8,"id":"7ab6cfcf-21b3-445d-824a-f896465dd6eb","aggregatetype":"product","aggregateid":"activity-0","type":"ProductChanged","payload":"{\\"version\\": 2, \\"product_id\\": \\"activity-0\\"}","written_at":"2026-12-25T19:28:56.748977Z"},{"seq":9,"id":"00c492d5-503d-4c31-8aa3-9ce72532caad","aggregatetype":"product","aggregateid":"activity-1","type":"ProductChanged","payload":"{\\"version\\": 2, \\"product_id\\": \\"activity-1\\"}","written_at":"2026-12-25T19:28:56.749027Z"},{"seq":10,"id":"f4d0c861-8ae2-4606-b79a-2eafce54840b","aggregatetype":"product","aggregateid":"activity-2","type":"ProductChanged","payload":"{\\"version\\": 2, \\"product_id\\": \\"activity-2\\"}","written_at":"2026-12-25T19:28:56.749056Z"},{"seq":11,"id":"b032ea77-2bb2-42cd-9656-a88668d0c8a2","aggregatetype":"product","aggregateid":"food-0","type":"ProductChanged","payload":"{\\"version\\": 2, \\"product_id\\": \\"food-0\\"}","written_at":"2026-12-25T19:28:56.749083Z"},{"seq":12,"id":"2bc95ba9-1394-4054-89d4-eb5f349a4130","aggregatetype":"product","aggregateid":"food-1","type":"ProductChanged","payload":"{\\"version\\": 2, \\"product_id\\": \\"food-1\\"}","written_at":"2026-12-25T19:28:56.749126Z"},{"seq":13,"id":"ad9387d2-0da2-4538-b092-883e9ae5e3b3","aggregatetype":"product","aggregateid":"food-2","type":"ProductChanged","payload":"{\\"version\\": 2, \\"product_id\\": \\"food-2\\"}","written_at":"2026-12-25T19:28:56.749153Z"},{"seq":14,"id":"ae86d885-e3b1-4445-8a4e-ffda6fe53cfd","aggregatetype":"product","aggregateid":"show","type":"ProductChanged","payload":"{\\"version\\": 2, \\"product_id\\": \\"show\\"}","written_at":"2026-12-25T19:28:56.749180Z"}]
2026-12-25 19:29:05.777755+00	2026-12-25 19:29:05.560559+00	[{"seq":15,"id":"9c6fd87c-cc36-40d1-b7b5-bba21b2498bd","aggregatetype":"hold","aggregateid":"01a2aead-a5e8-7460-89bf-d92a3efea994","type":"HoldCreated","payload":"{\\"at\\": \\"2026-12-25T19:29:05.527Z\\", \\"event\\": \\"created\\", \\"items\\": [{\\"seats\\": [\\"A-1\\", \\"A-2\\"], \\"sku_id\\": \\"show-1\\", \\"quantity\\": 2, \\"unit_price\\": 50000}], \\"total\\": 100000, \\"holder\\": \\"buyer\\", \\"hold_id\\": \\"01a2aead-a5e8-7460-89bf-d92a3efea994\\", \\"expires_at\\": \\"2026-12-25T19:44:05.527Z\\"}","written_at":"2026-12-25T19:29:05.560559Z"}]
2026-12-25 19:29:06.366129+00	2026-12-25 19:29:06.297263+00	[{"seq":16,"id":"c4e4aa19-026f-47f6-b7bf-3e19275c7f1c","aggregatetype":"hold","aggregateid":"01a2aead-a5e8-7460-89bf-d92a3efea994","type":"OrderConfirmed","payload":"{\\"at\\": \\"2026-12-25T19:29:06.289216361Z\\", \\"event\\": \\"confirmed\\", \\"items\\": [{\\"seats\\": [\\"A-1\\", \\"A-2\\"], \\"sku_id\\": \\"show-1\\", \\"quantity\\": 2, \\"unit_price\\": 50000}], \\"payer\\": \\"buyer\\", \\"total\\": 100000, \\"amount\\": 100000, \\"holder\\": \\"buyer\\", \\"hold_id\\": \\"01a2aead-a5e8-7460-89bf-d92a3efea994\\", \\"order_no\\": \\"ORDER-1\\", \\"expires_at\\": \\"2026-12-25T19:44:05.527Z\\", \\"payment_ref\\": \\"PAY-1\\"}","written_at":"2026-12-25T19:29:06.297263Z"}]
2026-12-25 19:29:06.648449+00	2026-12-25 19:29:06.594106+00	[{"seq":17,"id":"dcb102a8-ab04-4c26-a4f5-3d0efa0a49d5","aggregatetype":"hold","aggregateid":"01a2aead-a5e8-7460-89bf-d92a3efea994","type":"RefundRequired","payload":"{\\"at\\": \\"2026-12-25T19:29:06.494687075Z\\", \\"event\\": \\"refund_required\\", \\"items\\": [{\\"seats\\": [\\"A-1\\", \\"A-2\\"], \\"sku_id\\": \\"show-1\\", \\"quantity\\": 2, \\"unit_price\\": 50000}], \\"payer\\": \\"buyer\\", \\"total\\": 100000, \\"amount\\": 100000, \\"holder\\": \\"buyer\\", \\"reason\\": \\"duplicate\\", \\"hold_id\\": \\"01a2aead-a5e8-7460-89bf-d92a3efea994\\", \\"order_no\\": \\"ORDER-1\\", \\"expires_at\\": \\"2026-12-25T19:44:05.527Z\\", \\"payment_ref\\": \\"PAY-2\\"}","written_at":"2026-12-25T19:29:06.594106Z"}]
2026-12-25 19:29:06.876949+00	2026-12-25 19:29:06.818405+00	[{"seq":18,"id":"82ab5350-6f02-45d9-8bf1-c9a238d38183","aggregatetype":"hold","aggregateid":"01a2aead-aa71-763c-bdbe-14e77d12ee96","type":"HoldCreated","payload":"{\\"at\\": \\"2026-12-25T19:29:06.719Z\\", \\"event\\": \\"created\\", \\"items\\": [{\\"seats\\": [\\"A-3\\"], \\"sku_id\\": \\"show-1\\", \\"quantity\\": 1, \\"unit_price\\": 50000}], \\"total\\": 50000, \\"holder\\": \\"other\\", \\"hold_id\\": \\"01a2aead-aa71-763c-bdbe-14e77d12ee96\\", \\"expires_at\\": \\"2026-12-25T19:44:06.719Z\\"}","written_at":"2026-12-25T19:29:06.818405Z"}]
\.
COPY release_fixture.paused_job (name) FROM stdin;
\.
COPY release_fixture.payment (payment_ref, hold_id, order_no, payer, amount, refund_reason, at) FROM stdin;
PAY-1	01a2aead-a5e8-7460-89bf-d92a3efea994	ORDER-1	buyer	100000	\N	2026-12-25 19:29:06.248543+00
PAY-2	01a2aead-a5e8-7460-89bf-d92a3efea994	ORDER-1	buyer	100000	duplicate	2026-12-25 19:29:06.493929+00
\.
COPY release_fixture.plan_run (id, at, actor, text, reply, trace) FROM stdin;
01a2aead-aad4-7747-9732-335cdd85210a	2026-12-25 19:29:09.132197+00	support	부산 2099-08-14 당일 느긋하게	{"id": "01a2aead-aad4-7747-9732-335cdd85210a", "notes": ["ranked by words alone: the index has no vectors"], "plans": [{"days": [{"date": "2099-08-14", "items": [{"end": "12:50", "lat": 35.15, "lng": 129.1, "name": "식당 0", "start": "11:50", "units": 2, "sku_id": "food-0-1", "category": "food", "district": "", "product_id": "food-0", "unit_price": 9000}, {"end": "14:40", "lat": 35.15, "lng": 129.1, "name": "공원 1", "start": "13:10", "units": 2, "sku_id": "activity-1-1", "category": "activity", "district": "", "product_id": "activity-1", "unit_price": 9001}, {"end": "16:30", "lat": 35.15, "lng": 129.1, "name": "공원 0", "start": "15:00", "units": 2, "sku_id": "activity-0-1", "category": "activity", "district": "", "product_id": "activity-0", "unit_price": 9000}]}], "title": "취향 맞춤: 부산", "total": 54002, "reason": "하루 이동은 직선거리로 평균 0.0 km, 1인당 ₩27,001.", "composer": "builtin"}, {"days": [{"date": "2099-08-14", "items": [{"end": "11:30", "lat": 35.15, "lng": 129.1, "name": "공원 2", "start": "10:00", "units": 2, "sku_id": "activity-2-1", "category": "activity", "district": "", "product_id": "activity-2", "unit_price": 9002}, {"end": "12:50", "lat": 35.15, "lng": 129.1, "name": "식당 1", "start": "11:50", "units": 2, "sku_id": "food-1-1", "category": "food", "district": "", "product_id": "food-1", "unit_price": 9001}, {"end": "14:40", "lat": 35.15, "lng": 129.1, "name": "공원 0", "start": "13:10", "units": 2, "sku_id": "activity-0-1", "category": "activity", "district": "", "product_id": "activity-0", "unit_price": 9000}]}], "title": "동선 짧게: 부산", "total": 54006, "reason": "하루 이동은 직선거리로 평균 0.0 km, 1인당 ₩27,003.", "composer": "builtin"}, {"days": [{"date": "2099-08-14", "items": [{"end": "12:50", "lat": 35.15, "lng": 129.1, "name": "식당 2", "start": "11:50", "units": 2, "sku_id": "food-2-1", "category": "food", "district": "", "product_id": "food-2", "unit_price": 9002}, {"end": "14:40", "lat": 35.15, "lng": 129.1, "name": "공원 2", "start": "13:10", "units": 2, "sku_id": "activity-2-1", "category": "activity", "district": "", "product_id": "activity-2", "unit_price": 9002}, {"end": "16:30", "lat": 35.15, "lng": 129.1, "name": "공원 1", "start": "15:00", "units": 2, "sku_id": "activity-1-1", "category": "activity", "district": "", "product_id": "activity-1", "unit_price": 9001}]}], "title": "알뜰하게: 부산", "total": 54010, "reason": "하루 이동은 직선거리로 평균 0.0 km, 1인당 ₩27,005.", "composer": "builtin"}], "unread": [], "assumed": ["adults"], "refusal": null, "conditions": {"area": null, "days": 1, "pace": "relaxed", "adults": 2, "budget": null, "region": "부산", "tastes": [], "exclude": [], "include": [], "children": 0, "child_ages": [], "start_date": "2099-08-14", "start_between": null}}	{"query":"부산","stages":[{"name":"extract","by":"builtin","millis":154.849141,"input_tokens":0,"output_tokens":0},{"name":"embed","by":"off","millis":102.075731,"input_tokens":0,"output_tokens":0},{"name":"retrieve","by":"search","millis":1981.819303,"input_tokens":0,"output_tokens":0},{"name":"compose","by":"builtin","millis":105.668946,"input_tokens":0,"output_tokens":0},{"name":"validate","by":"builtin","millis":0.510444,"input_tokens":0,"output_tokens":0}],"candidates":[{"product_id":"food-0","name":"식당 0","category":"food","bm25_rank":1,"vector_rank":null,"fused_rank":1,"dropped":null},{"product_id":"food-1","name":"식당 1","category":"food","bm25_rank":2,"vector_rank":null,"fused_rank":2,"dropped":null},{"product_id":"food-2","name":"식당 2","category":"food","bm25_rank":3,"vector_rank":null,"fused_rank":3,"dropped":null},{"product_id":"activity-0","name":"공원 0","category":"activity","bm25_rank":1,"vector_rank":null,"fused_rank":1,"dropped":null},{"product_id":"activity-1","name":"공원 1","category":"activity","bm25_rank":2,"vector_rank":null,"fused_rank":2,"dropped":null},{"product_id":"activity-2","name":"공원 2","category":"activity","bm25_rank":3,"vector_rank":null,"fused_rank":3,"dropped":null}],"drafts":[{"composer":"builtin","round":1,"violations":[]},{"composer":"builtin","round":1,"violations":[]},{"composer":"builtin","round":1,"violations":[]}]}
\.
COPY release_fixture.product (id, category, name, description, region, district, lat, lng, tags, duration_min, min_age, hours) FROM stdin;
activity-0	activity	공원 0		부산		35.15	129.1	{}	\N	0	{"fri": [["09:00", "21:00"]]}
activity-1	activity	공원 1		부산		35.15	129.1	{}	\N	0	{"fri": [["09:00", "21:00"]]}
activity-2	activity	공원 2		부산		35.15	129.1	{}	\N	0	{"fri": [["09:00", "21:00"]]}
food-0	food	식당 0		부산		35.15	129.1	{}	\N	0	{"fri": [["09:00", "21:00"]]}
food-1	food	식당 1		부산		35.15	129.1	{}	\N	0	{"fri": [["09:00", "21:00"]]}
food-2	food	식당 2		부산		35.15	129.1	{}	\N	0	{"fri": [["09:00", "21:00"]]}
show	performance	달빛 뮤지컬		부산		35.15	129.1	{}	\N	0	\N
\.
COPY release_fixture.product_version (product_id, version) FROM stdin;
activity-0	2
activity-1	2
activity-2	2
food-0	2
food-1	2
food-2	2
show	2
\.
COPY release_fixture.purchase (sku_id, holder, quantity) FROM stdin;
show-1	buyer	2
\.
COPY release_fixture.rebuild (id, index_name, phase, requested_by, fence, restore_from, expected, started_at, phase_since, phases, finished_at, error, replaced, snapshot, snapshot_state, parts_deleted) FROM stdin;
1	release_fixture-products-20261225-192909-2732	done	support	1	\N	7	2026-12-25 19:29:09.275141+00	2026-12-25 19:29:11.426923+00	[{"phase": "queued", "seconds": 0.604022}, {"phase": "export", "seconds": 0.161034}, {"phase": "load", "seconds": 0.243392}, {"phase": "catch_up", "seconds": 0.023585}, {"phase": "verify", "seconds": 0.799677}, {"phase": "swap", "seconds": 0.320073}]	2026-12-25 19:29:11.426956+00	\N	release_fixture-products-0	release_fixture-products-0-before-1	wanted	f
\.
COPY release_fixture.rebuild_part (rebuild_id, part, after_id, last_id, exported, announced_at, loaded, parked, loaded_at) FROM stdin;
1	0		\N	7	2026-12-25 19:29:09.966521+00	7	0	2026-12-25 19:29:10.254786+00
\.
COPY release_fixture.rebuild_queue (seq, product_id) FROM stdin;
\.
COPY release_fixture.schedule (name, last_due) FROM stdin;
indexing.rebuild_cron	2026-12-25 19:28:57.661169+00
indexing.audit_cron	2026-12-25 19:28:57.755994+00
\.
COPY release_fixture.search_index (name, state, layout, created_at, retire_at) FROM stdin;
release_fixture-products-0	previous	{"model": null, "dialect": "opensearch"}	2026-12-25 19:28:57.86182+00	2026-12-26 19:29:11.112188+00
release_fixture-products-20261225-192909-2732	live	{"model": null, "dialect": "opensearch"}	2026-12-25 19:29:09.862319+00	\N
\.
COPY release_fixture.sku (id, product_id, date, start, price, guests, capacity, seats, holder_limit, sold, version) FROM stdin;
activity-0-1	activity-0	2099-08-14	\N	9000	1	9	\N	\N	0	1
activity-1-1	activity-1	2099-08-14	\N	9001	1	9	\N	\N	0	2
activity-2-1	activity-2	2099-08-14	\N	9002	1	9	\N	\N	0	3
food-0-1	food-0	2099-08-14	\N	9000	1	9	\N	\N	0	4
food-1-1	food-1	2099-08-14	\N	9001	1	9	\N	\N	0	5
food-2-1	food-2	2099-08-14	\N	9002	1	9	\N	\N	0	6
show-1	show	2099-08-20	19:30:00	50000	1	3	{A-1,A-2,A-3}	\N	2	8
\.
COPY release_fixture.stock_change (seq, sku_id) FROM stdin;
\.
COPY release_fixture.vector_backlog (product_id, version, claimed_until) FROM stdin;
\.
SELECT pg_catalog.setval('release_fixture.hold_history_seq_seq', 4, true);
SELECT pg_catalog.setval('release_fixture.outbox_seq_seq', 19, true);
SELECT pg_catalog.setval('release_fixture.rebuild_id_seq', 1, true);
SELECT pg_catalog.setval('release_fixture.rebuild_queue_seq_seq', 1, false);
SELECT pg_catalog.setval('release_fixture.stock_change_seq_seq', 1, false);
SELECT pg_catalog.setval('release_fixture.stock_version', 8, true);
ALTER TABLE ONLY release_fixture._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY release_fixture.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY release_fixture.embedding
    ADD CONSTRAINT embedding_pkey PRIMARY KEY (model, text_hash);
ALTER TABLE ONLY release_fixture.hold_history
    ADD CONSTRAINT hold_history_pkey PRIMARY KEY (hold_id, seq);
ALTER TABLE ONLY release_fixture.hold
    ADD CONSTRAINT hold_pkey PRIMARY KEY (id);
ALTER TABLE ONLY release_fixture.index_backlog
    ADD CONSTRAINT index_backlog_pkey PRIMARY KEY (product_id, version);
ALTER TABLE ONLY release_fixture.index_dead_letter
    ADD CONSTRAINT index_dead_letter_pkey PRIMARY KEY (product_id);
ALTER TABLE ONLY release_fixture.order_item
    ADD CONSTRAINT order_item_pkey PRIMARY KEY (order_no, sku_id);
ALTER TABLE ONLY release_fixture.orders
    ADD CONSTRAINT orders_hold_id_key UNIQUE (hold_id);
ALTER TABLE ONLY release_fixture.orders
    ADD CONSTRAINT orders_payment_ref_key UNIQUE (payment_ref);
ALTER TABLE ONLY release_fixture.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (order_no);
ALTER TABLE ONLY release_fixture.outbox_parked
    ADD CONSTRAINT outbox_parked_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY release_fixture.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY release_fixture.outbox_relay
    ADD CONSTRAINT outbox_relay_pkey PRIMARY KEY (one);
ALTER TABLE ONLY release_fixture.paused_job
    ADD CONSTRAINT paused_job_pkey PRIMARY KEY (name);
ALTER TABLE ONLY release_fixture.payment
    ADD CONSTRAINT payment_pkey PRIMARY KEY (payment_ref);
ALTER TABLE ONLY release_fixture.plan_run
    ADD CONSTRAINT plan_run_pkey PRIMARY KEY (id);
ALTER TABLE ONLY release_fixture.product
    ADD CONSTRAINT product_pkey PRIMARY KEY (id);
ALTER TABLE ONLY release_fixture.product_version
    ADD CONSTRAINT product_version_pkey PRIMARY KEY (product_id);
ALTER TABLE ONLY release_fixture.purchase
    ADD CONSTRAINT purchase_pkey PRIMARY KEY (sku_id, holder);
ALTER TABLE ONLY release_fixture.rebuild_part
    ADD CONSTRAINT rebuild_part_pkey PRIMARY KEY (rebuild_id, part);
ALTER TABLE ONLY release_fixture.rebuild
    ADD CONSTRAINT rebuild_pkey PRIMARY KEY (id);
ALTER TABLE ONLY release_fixture.rebuild_queue
    ADD CONSTRAINT rebuild_queue_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY release_fixture.schedule
    ADD CONSTRAINT schedule_pkey PRIMARY KEY (name);
ALTER TABLE ONLY release_fixture.search_index
    ADD CONSTRAINT search_index_pkey PRIMARY KEY (name);
ALTER TABLE ONLY release_fixture.sku
    ADD CONSTRAINT sku_pkey PRIMARY KEY (id);
ALTER TABLE ONLY release_fixture.stock_change
    ADD CONSTRAINT stock_change_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY release_fixture.order_seat
    ADD CONSTRAINT uk_sku_seat PRIMARY KEY (sku_id, seat);
ALTER TABLE ONLY release_fixture.vector_backlog
    ADD CONSTRAINT vector_backlog_pkey PRIMARY KEY (product_id);
CREATE INDEX audit_at_idx ON release_fixture.audit USING btree (at);
CREATE INDEX hold_id_idx ON release_fixture.hold USING btree (id) WHERE (state = 'held'::text);
CREATE UNIQUE INDEX one_live_index ON release_fixture.search_index USING btree (state) WHERE (state = 'live'::text);
CREATE UNIQUE INDEX one_running_rebuild ON release_fixture.rebuild USING btree ((true)) WHERE (finished_at IS NULL);
CREATE INDEX order_item_sku_id_idx ON release_fixture.order_item USING btree (sku_id);
CREATE INDEX order_seat_order_no_idx ON release_fixture.order_seat USING btree (order_no);
CREATE INDEX outbox_parked_aggregatetype_aggregateid_idx ON release_fixture.outbox_parked USING btree (aggregatetype, aggregateid);
CREATE INDEX outbox_sent_sent_at_idx ON release_fixture.outbox_sent USING btree (sent_at);
CREATE INDEX payment_hold_id_idx ON release_fixture.payment USING btree (hold_id);
CREATE INDEX payment_order_no_idx ON release_fixture.payment USING btree (order_no);
CREATE INDEX plan_run_at_idx ON release_fixture.plan_run USING btree (at);
CREATE INDEX product_region_district_idx ON release_fixture.product USING btree (region, district);
CREATE INDEX sku_product_id_date_idx ON release_fixture.sku USING btree (product_id, date);
CREATE INDEX vector_backlog_claimed_until_idx ON release_fixture.vector_backlog USING btree (claimed_until);
CREATE TRIGGER deleted AFTER DELETE ON release_fixture.product REFERENCING OLD TABLE AS changed_rows FOR EACH STATEMENT EXECUTE FUNCTION release_fixture.product_changed();
CREATE TRIGGER deleted AFTER DELETE ON release_fixture.sku REFERENCING OLD TABLE AS changed_rows FOR EACH STATEMENT EXECUTE FUNCTION release_fixture.sku_changed();
CREATE TRIGGER inserted AFTER INSERT ON release_fixture.product REFERENCING NEW TABLE AS changed_rows FOR EACH STATEMENT EXECUTE FUNCTION release_fixture.product_changed();
CREATE TRIGGER inserted AFTER INSERT ON release_fixture.sku REFERENCING NEW TABLE AS changed_rows FOR EACH STATEMENT EXECUTE FUNCTION release_fixture.sku_changed();
CREATE TRIGGER keeps_sold BEFORE DELETE OR UPDATE OF id, seats ON release_fixture.sku FOR EACH ROW WHEN ((old.sold > 0)) EXECUTE FUNCTION release_fixture.keep_sold_stock();
CREATE TRIGGER seated BEFORE INSERT OR UPDATE OF seats, capacity ON release_fixture.sku FOR EACH ROW WHEN ((new.seats IS NOT NULL)) EXECUTE FUNCTION release_fixture.count_seats();
CREATE TRIGGER truncated BEFORE TRUNCATE ON release_fixture.product FOR EACH STATEMENT EXECUTE FUNCTION release_fixture.refuse_truncate();
CREATE TRIGGER truncated BEFORE TRUNCATE ON release_fixture.sku FOR EACH STATEMENT EXECUTE FUNCTION release_fixture.refuse_truncate();
CREATE TRIGGER updated AFTER UPDATE ON release_fixture.product REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION release_fixture.product_changed();
CREATE TRIGGER updated AFTER UPDATE ON release_fixture.sku REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION release_fixture.sku_changed();
CREATE TRIGGER versioned BEFORE UPDATE ON release_fixture.sku FOR EACH ROW EXECUTE FUNCTION release_fixture.raise_stock_version();
ALTER TABLE ONLY release_fixture.order_item
    ADD CONSTRAINT order_item_order_no_fkey FOREIGN KEY (order_no) REFERENCES release_fixture.orders(order_no);
ALTER TABLE ONLY release_fixture.order_seat
    ADD CONSTRAINT order_seat_order_no_fkey FOREIGN KEY (order_no) REFERENCES release_fixture.orders(order_no);
ALTER TABLE ONLY release_fixture.orders
    ADD CONSTRAINT orders_hold_id_fkey FOREIGN KEY (hold_id) REFERENCES release_fixture.hold(id);
ALTER TABLE ONLY release_fixture.orders
    ADD CONSTRAINT orders_payment_ref_fkey FOREIGN KEY (payment_ref) REFERENCES release_fixture.payment(payment_ref) DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY release_fixture.rebuild_part
    ADD CONSTRAINT rebuild_part_rebuild_id_fkey FOREIGN KEY (rebuild_id) REFERENCES release_fixture.rebuild(id) ON DELETE CASCADE;
ALTER TABLE ONLY release_fixture.sku
    ADD CONSTRAINT sku_product_id_fkey FOREIGN KEY (product_id) REFERENCES release_fixture.product(id) ON UPDATE CASCADE ON DELETE CASCADE;
