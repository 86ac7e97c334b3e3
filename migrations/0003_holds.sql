CREATE TABLE hold (
    id uuid PRIMARY KEY,
    token text NOT NULL,
    holder text NOT NULL,
    state text NOT NULL CHECK (state IN ('held', 'released', 'expired', 'confirmed')),
    -- Rises with each change, so a journal entry that is read twice counts once.
    revision integer NOT NULL,
    items jsonb NOT NULL,
    total bigint NOT NULL,
    created_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    idempotency_key text,
    request_hash text,
    -- Attempts to confirm whose pin was lifted. They may no longer commit.
    voided uuid[] NOT NULL DEFAULT '{}'
);
CREATE INDEX ON hold (id) WHERE state = 'held';

CREATE TABLE hold_history (
    hold_id uuid NOT NULL,
    seq bigint GENERATED ALWAYS AS IDENTITY,
    at timestamptz NOT NULL,
    recorded_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    event text NOT NULL,
    detail text NOT NULL,
    PRIMARY KEY (hold_id, seq)
);

-- Every payment ends here once: with an order, or with the reason it must be refunded.
CREATE TABLE payment (
    payment_ref text PRIMARY KEY,
    hold_id text NOT NULL,
    order_no text NOT NULL,
    payer text,
    amount bigint NOT NULL,
    refund_reason text CHECK (refund_reason IN ('duplicate', 'wrong_amount', 'released', 'sold_out', 'unknown_hold')),
    at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX ON payment (order_no);
CREATE INDEX ON payment (hold_id);

CREATE TABLE orders (
    order_no text PRIMARY KEY,
    hold_id uuid NOT NULL UNIQUE REFERENCES hold,
    payment_ref text NOT NULL UNIQUE REFERENCES payment DEFERRABLE INITIALLY DEFERRED,
    holder text NOT NULL,
    payer text NOT NULL,
    total bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    cancelled_at timestamptz
);

CREATE TABLE order_item (
    order_no text NOT NULL REFERENCES orders,
    sku_id text COLLATE "C" NOT NULL,
    quantity integer NOT NULL CHECK (quantity > 0),
    unit_price bigint NOT NULL,
    PRIMARY KEY (order_no, sku_id)
);
CREATE INDEX ON order_item (sku_id);

-- The seats of orders that stand. Cancelling deletes the rows.
CREATE TABLE order_seat (
    sku_id text COLLATE "C" NOT NULL,
    seat text NOT NULL,
    order_no text NOT NULL REFERENCES orders,
    CONSTRAINT uk_sku_seat PRIMARY KEY (sku_id, seat)
);
CREATE INDEX ON order_seat (order_no);

-- What each holder has bought of a SKU, for the limit per holder. Changed only under the SKU's row lock.
CREATE TABLE purchase (
    sku_id text COLLATE "C" NOT NULL,
    holder text NOT NULL,
    quantity integer NOT NULL CHECK (quantity >= 0),
    PRIMARY KEY (sku_id, holder)
);

CREATE FUNCTION keep_sold_stock() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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

CREATE TRIGGER keeps_sold BEFORE DELETE OR UPDATE OF id, seats ON sku FOR EACH ROW WHEN (OLD.sold > 0)
    EXECUTE FUNCTION keep_sold_stock();
