-- How often holds have been brought back into Redis: exactly one row. A confirmation commits only
-- if this is what it was before the confirmation took its pin.
CREATE TABLE hold_recovery (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    recoveries bigint NOT NULL DEFAULT 0
);
INSERT INTO hold_recovery DEFAULT VALUES;

-- Entries of the holds' journal that could not be stored, each as Redis had it.
CREATE TABLE hold_dead_letter (
    entry_id text PRIMARY KEY,
    hold_id text NOT NULL,
    fields text[] NOT NULL,
    detail text NOT NULL,
    parked_at timestamptz NOT NULL DEFAULT now(),
    retry_at timestamptz NOT NULL
);
CREATE INDEX ON hold_dead_letter (hold_id);

-- Changes that an index other than the live one has missed.
CREATE TABLE index_debt (
    index_name text NOT NULL REFERENCES search_index ON DELETE CASCADE,
    product_id text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    PRIMARY KEY (index_name, product_id)
);

-- Why a part can never be loaded. The rebuild's driver fails the run, under its fence.
ALTER TABLE rebuild_part ADD COLUMN error text;

-- Differs after a restart, a failover or a restore, any of which may have lost changes.
CREATE FUNCTION database_run() RETURNS text LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT extract(epoch FROM pg_postmaster_start_time()) || '/' || 'product_version'::regclass::oid
$$;

-- Indexing's housekeeping lease, and the run of the database that the index was last compared with:
-- exactly one row.
CREATE TABLE index_upkeep (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    holder text,
    fence bigint NOT NULL DEFAULT 0,
    lease_since timestamptz,
    lease_until timestamptz,
    audited_run text
);
INSERT INTO index_upkeep (audited_run) VALUES (database_run());

-- The heartbeats of workers that cannot reach Redis.
CREATE TABLE stranded_worker (
    id text PRIMARY KEY,
    heartbeat text NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now()
);

-- A role that could work on the older tables can work on these.
DO $$
DECLARE
    access record;
BEGIN
    FOR access IN
        SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM pg_class, aclexplode(relacl)
        WHERE oid = 'hold'::regclass
    LOOP
        EXECUTE format(
            'GRANT %s ON hold_recovery, hold_dead_letter, index_debt, index_upkeep, stranded_worker TO %s',
            access.privilege_type, access.role);
    END LOOP;
END $$;

-- Seats are a plain list. Those that were stored in rows keep their names and their order.
UPDATE sku SET seats = ARRAY(SELECT unnest(seats)) WHERE array_ndims(seats) > 1;

CREATE OR REPLACE FUNCTION count_seats() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF array_ndims(NEW.seats) > 1 THEN
        RAISE check_violation USING MESSAGE = format(
            'the seats of SKU %s are an array of arrays; give one list, such as {A-1,A-2,B-1}', NEW.id);
    END IF;
    NEW.capacity := cardinality(NEW.seats);
    IF NEW.capacity <> (SELECT count(DISTINCT seat::label) FROM unnest(NEW.seats) AS seat) THEN
        RAISE check_violation USING MESSAGE = format('SKU %s names a seat twice, or a NULL seat', NEW.id);
    END IF;
    RETURN NEW;
END $$;

-- The constraints below are NOT VALID, so they judge only what is written from now on.

-- Redis's scripts compare versions as floating-point numbers.
ALTER TABLE sku ADD CONSTRAINT version_is_exact CHECK (version BETWEEN 0 AND 9007199254740991) NOT VALID;

-- An instant such as 'infinity' cannot be read. The outbox is left out, since a constraint there
-- would fail a shop's own transaction, and the relay parks such an event.
DO $$
DECLARE
    instant record;
BEGIN
    FOR instant IN
        SELECT table_name, column_name
        FROM information_schema.columns
        WHERE table_schema = current_schema()
          AND data_type = 'timestamp with time zone'
          AND table_name IN (
              'audit', 'hold', 'hold_dead_letter', 'hold_history', 'index_backlog', 'index_dead_letter', 'orders',
              'outbox_parked', 'outbox_relay', 'payment', 'plan_run', 'rebuild', 'schedule', 'search_index')
    LOOP
        EXECUTE format(
            'ALTER TABLE %I ADD CONSTRAINT %I CHECK (%I BETWEEN %L AND %L) NOT VALID',
            instant.table_name, instant.column_name || '_is_a_date', instant.column_name,
            '1970-01-01Z', '9999-01-01Z');
    END LOOP;
END $$;
