CREATE DOMAIN label AS text CHECK (length(VALUE) BETWEEN 1 AND 200 AND VALUE !~ '[\x01-\x1f]');

CREATE TABLE product (
    id text COLLATE "C" PRIMARY KEY CONSTRAINT product_id_is_a_label CHECK (id::label IS NOT NULL),
    category text NOT NULL CHECK (category IN ('lodging', 'food', 'activity', 'performance')),
    name text NOT NULL CHECK (name <> ''),
    description text NOT NULL DEFAULT '',
    region text NOT NULL,
    district text NOT NULL DEFAULT '',
    lat double precision CHECK (lat BETWEEN -90 AND 90),
    lng double precision CHECK (lng BETWEEN -180 AND 180),
    tags text[] NOT NULL DEFAULT '{}' CHECK (array_position(tags, NULL) IS NULL),
    -- NULL takes the category's default.
    duration_min integer CHECK (duration_min BETWEEN 1 AND 1440),
    min_age integer NOT NULL DEFAULT 0 CHECK (min_age BETWEEN 0 AND 120),
    -- NULL is unknown; otherwise {"mon": [["11:00", "15:00"]], ...}.
    hours jsonb CHECK (jsonb_typeof(hours) = 'object'),
    CHECK ((lat IS NULL) = (lng IS NULL))
);
CREATE INDEX ON product (region, district);

CREATE SEQUENCE stock_version;

CREATE TABLE sku (
    id text COLLATE "C" PRIMARY KEY CONSTRAINT sku_id_is_a_label CHECK (id::label IS NOT NULL),
    product_id text COLLATE "C" NOT NULL REFERENCES product ON DELETE CASCADE ON UPDATE CASCADE,
    date date NOT NULL CHECK (date BETWEEN '2000-01-01' AND '2199-12-31'),
    start time CHECK (start < '24:00'),
    price bigint NOT NULL CHECK (price BETWEEN 0 AND 1000000000),
    guests integer NOT NULL DEFAULT 1 CHECK (guests BETWEEN 1 AND 1000),
    -- With named seats, this is set to their number.
    capacity integer NOT NULL CHECK (capacity >= 0),
    seats text[],
    -- The most one holder may hold and buy; NULL takes the worker's setting.
    holder_limit integer CHECK (holder_limit > 0),
    sold integer NOT NULL DEFAULT 0,
    version bigint NOT NULL DEFAULT nextval('stock_version'),
    CONSTRAINT sold_within_capacity CHECK (sold BETWEEN 0 AND capacity)
) WITH (fillfactor = 90);
CREATE INDEX ON sku (product_id, date);

-- Never deleted, so a product that is deleted and made again continues its numbering.
CREATE TABLE product_version (
    product_id text COLLATE "C" PRIMARY KEY,
    version bigint NOT NULL
);

-- Changes that are not yet searchable. Writers only append, so the indexer never waits for them.
CREATE TABLE index_backlog (
    product_id text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    since timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (product_id, version)
) WITH (autovacuum_vacuum_scale_factor = 0.05, vacuum_truncate = off);

-- SKUs whose stock Redis must read again.
CREATE TABLE stock_change (
    seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sku_id text NOT NULL
);

CREATE FUNCTION announce_products(ids text[]) RETURNS void LANGUAGE sql SET search_path FROM CURRENT AS $$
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

CREATE FUNCTION product_changed() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF TG_OP = 'UPDATE' THEN
        PERFORM announce_products(ARRAY(
            SELECT id FROM ((TABLE new_rows EXCEPT TABLE old_rows) UNION ALL (TABLE old_rows EXCEPT TABLE new_rows)) AS d));
    ELSE
        PERFORM announce_products(ARRAY(SELECT id FROM changed_rows));
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION sku_changed() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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

CREATE FUNCTION count_seats() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    NEW.capacity := cardinality(NEW.seats);
    IF NEW.capacity <> (SELECT count(DISTINCT seat::label) FROM unnest(NEW.seats) AS seat) THEN
        RAISE check_violation USING MESSAGE = format('SKU %s names a seat twice, or a NULL seat', NEW.id);
    END IF;
    RETURN NEW;
END $$;

-- The row is locked by now, so one SKU's versions only rise.
CREATE FUNCTION raise_stock_version() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    NEW.version := nextval('stock_version');
    RETURN NEW;
END $$;

CREATE FUNCTION refuse_truncate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'TRUNCATE of % would leave no trace for the search index; use DELETE', TG_TABLE_NAME;
END $$;

CREATE TRIGGER inserted AFTER INSERT ON product REFERENCING NEW TABLE AS changed_rows EXECUTE FUNCTION product_changed();
CREATE TRIGGER deleted AFTER DELETE ON product REFERENCING OLD TABLE AS changed_rows EXECUTE FUNCTION product_changed();
CREATE TRIGGER updated AFTER UPDATE ON product REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
    EXECUTE FUNCTION product_changed();
CREATE TRIGGER truncated BEFORE TRUNCATE ON product EXECUTE FUNCTION refuse_truncate();

CREATE TRIGGER inserted AFTER INSERT ON sku REFERENCING NEW TABLE AS changed_rows EXECUTE FUNCTION sku_changed();
CREATE TRIGGER deleted AFTER DELETE ON sku REFERENCING OLD TABLE AS changed_rows EXECUTE FUNCTION sku_changed();
CREATE TRIGGER updated AFTER UPDATE ON sku REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
    EXECUTE FUNCTION sku_changed();
CREATE TRIGGER truncated BEFORE TRUNCATE ON sku EXECUTE FUNCTION refuse_truncate();
CREATE TRIGGER seated BEFORE INSERT OR UPDATE OF seats, capacity ON sku FOR EACH ROW WHEN (NEW.seats IS NOT NULL)
    EXECUTE FUNCTION count_seats();
CREATE TRIGGER versioned BEFORE UPDATE ON sku FOR EACH ROW EXECUTE FUNCTION raise_stock_version();
