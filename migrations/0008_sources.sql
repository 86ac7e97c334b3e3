ALTER TABLE product
    ADD COLUMN attributes jsonb NOT NULL DEFAULT '{}',
    ADD COLUMN hidden boolean NOT NULL DEFAULT false,
    -- The catalog source that it belongs to, if any.
    ADD COLUMN source text,
    -- Its source no longer has it. The row is kept, off sale, for the sake of its orders.
    ADD COLUMN withdrawn boolean NOT NULL DEFAULT false,
    ADD CONSTRAINT attributes_are_a_plain_object CHECK (
        attributes = '{}' OR (
            jsonb_typeof(attributes) = 'object'
            AND NOT attributes @? 'strict $.**{17}'
            AND NOT attributes @? 'strict $.** ? (@.type() == "number" && @.abs() > 1e308)'
        )
    ) NOT VALID;

ALTER TABLE sku
    ADD COLUMN source text,
    ADD COLUMN withdrawn boolean NOT NULL DEFAULT false,
    -- How much of the capacity its source no longer has, and is kept only because it is sold. Of
    -- named seats, those are the last.
    ADD COLUMN overbooked integer NOT NULL DEFAULT 0;
CREATE INDEX ON sku (source) WHERE overbooked > 0;

-- The stock that a source states, with room for what is already sold.
CREATE FUNCTION stock_with_sales(of_sku text, sold integer, stated integer, stated_seats text[])
RETURNS TABLE (capacity integer, seats text[], overbooked integer)
LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT greatest(stated, sold), NULL::text[], greatest(sold - stated, 0)
    WHERE stated_seats IS NULL
    UNION ALL
    SELECT stated + count(*)::integer, stated_seats || array_agg(seat ORDER BY seat), count(*)::integer
    FROM order_seat
    WHERE sku_id = of_sku AND seat <> ALL (stated_seats)
    HAVING stated_seats IS NOT NULL
$$;

CREATE OR REPLACE FUNCTION sku_changed() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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
        WITH n AS (SELECT id, product_id, date, start, price, guests, capacity, seats, holder_limit, withdrawn FROM new_rows),
             o AS (SELECT id, product_id, date, start, price, guests, capacity, seats, holder_limit, withdrawn FROM old_rows)
        SELECT array_agg(DISTINCT id), array_agg(DISTINCT product_id) INTO skus, products
        FROM ((TABLE n EXCEPT TABLE o) UNION ALL (TABLE o EXCEPT TABLE n)) AS d;
    END IF;
    IF cardinality(products) > 0 THEN
        INSERT INTO stock_change (sku_id) SELECT unnest(skus);
        PERFORM announce_products(products);
    END IF;
    RETURN NULL;
END $$;

-- Redis learns from each SKU's stock whether its product is on sale, so their versions must rise.
CREATE FUNCTION restock_product() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    WITH raised AS (
        UPDATE sku SET version = version
        WHERE id IN (SELECT id FROM sku WHERE product_id = NEW.id ORDER BY id FOR NO KEY UPDATE)
        RETURNING id
    )
    INSERT INTO stock_change (sku_id) SELECT id FROM raised;
    RETURN NULL;
END $$;

CREATE TRIGGER restocked AFTER UPDATE OF hidden, withdrawn ON product FOR EACH ROW
    WHEN ((OLD.hidden OR OLD.withdrawn) <> (NEW.hidden OR NEW.withdrawn))
    EXECUTE FUNCTION restock_product();

CREATE TABLE catalog_source (
    source text PRIMARY KEY,
    holder text,
    fence bigint NOT NULL DEFAULT 0,
    lease_since timestamptz,
    lease_until timestamptz,
    -- A hash of the settings under which the rest of this row was written.
    settings text,
    -- Every change before this place in the log is in the catalog or in catalog_change.
    position jsonb,
    is_copied boolean NOT NULL DEFAULT false,

    -- How many comparisons have begun; the one that is wanted next, the one that is under way, what
    -- that one has repaired so far, and the report of the last.
    comparisons bigint NOT NULL DEFAULT 0,
    wanted jsonb,
    comparison jsonb,
    repairs jsonb,
    report jsonb,

    -- The holder's latest measurements, and why any part of its work is failing.
    gauges jsonb
);

-- The products that must be read from their source again.
CREATE TABLE catalog_change (
    source text NOT NULL,
    product_id text COLLATE "C" NOT NULL,
    -- The lower lanes are served first.
    lane smallint NOT NULL,
    due_at timestamptz NOT NULL DEFAULT now(),
    -- When the log last named the product, if it did.
    logged_at timestamptz,
    -- Rises whenever the product is named again, so that a reading which began earlier leaves the row.
    mark bigint NOT NULL DEFAULT 0,
    -- What a comparison expects the reading to take off sale.
    products_off bigint NOT NULL DEFAULT 0,
    skus_off bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (source, product_id)
) WITH (autovacuum_vacuum_scale_factor = 0.05, vacuum_truncate = off);
CREATE INDEX ON catalog_change (source, lane, due_at);

-- A source's rows that cannot be stored.
CREATE TABLE catalog_parked (
    source text NOT NULL,
    product_id text COLLATE "C" NOT NULL,
    kind text NOT NULL CHECK (kind IN ('product', 'sku')),
    id text COLLATE "C" NOT NULL,
    cause text NOT NULL,
    detail text NOT NULL,
    payload text NOT NULL,
    parked_at timestamptz NOT NULL DEFAULT now() CHECK (parked_at BETWEEN '1970-01-01Z' AND '9999-01-01Z'),
    PRIMARY KEY (source, product_id, kind, id)
);

-- A role that could work on the older tables can work on these.
DO $$
DECLARE
    access record;
BEGIN
    FOR access IN
        SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM pg_class, aclexplode(relacl)
        WHERE oid = 'product'::regclass
    LOOP
        EXECUTE format('GRANT %s ON catalog_source, catalog_change, catalog_parked TO %s',
                       access.privilege_type, access.role);
    END LOOP;
END $$;
