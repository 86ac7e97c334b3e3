-- The SKUs that a refund was for. Its hold may be forgotten long before it is paid back.
ALTER TABLE refund ADD COLUMN sku_ids text[] NOT NULL DEFAULT '{}';

CREATE FUNCTION skus_of_refund(owed refund) RETURNS text[] LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT ARRAY(
        SELECT id #>> '{}'
        FROM jsonb_path_query(
            coalesce(owed.items, (
                SELECT items FROM hold
                WHERE id = CASE WHEN owed.hold_id ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' THEN owed.hold_id::uuid END
            )),
            '$[*].sku_id'
        ) AS id
        ORDER BY id #>> '{}' COLLATE "C"
    )
$$;

UPDATE refund SET sku_ids = skus_of_refund(refund);

CREATE FUNCTION note_refunded_skus() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    NEW.sku_ids := skus_of_refund(NEW);
    RETURN NEW;
END $$;

CREATE TRIGGER inserted BEFORE INSERT ON refund FOR EACH ROW EXECUTE FUNCTION note_refunded_skus();
CREATE INDEX ON refund USING gin (sku_ids);

-- These tables grow in the order of time, and an index of ranges costs a sale next to nothing.
CREATE INDEX ON refund USING brin (at) WITH (autosummarize = on);
CREATE INDEX ON payment USING brin (at) WITH (autosummarize = on);
CREATE INDEX ON orders USING brin (created_at) WITH (autosummarize = on);

-- Such as `달빛 (2027-08-14 19:30)`.
CREATE FUNCTION showing_title(name text, date date, start time) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT name || ' (' || concat_ws(' ', to_char(date, 'YYYY-MM-DD'), to_char(start, 'HH24:MI')) || ')'
$$;
