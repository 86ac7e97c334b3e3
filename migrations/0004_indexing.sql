-- The write targets. A building index gets its changes through rebuild_queue; loaded, live and previous ones are
-- written directly; a retired one waits for deletion.
CREATE TABLE search_index (
    name text PRIMARY KEY,
    state text NOT NULL CHECK (state IN ('building', 'loaded', 'live', 'previous', 'retired')),
    layout jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    retire_at timestamptz
);
CREATE UNIQUE INDEX one_live_index ON search_index (state) WHERE state = 'live';

CREATE TABLE rebuild (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    index_name text NOT NULL,
    phase text NOT NULL DEFAULT 'queued',
    requested_by text NOT NULL,
    -- Raised by each worker that takes the run over; a step under an older number is refused.
    fence bigint NOT NULL DEFAULT 0,
    restore_from text,
    expected bigint NOT NULL DEFAULT 0,
    started_at timestamptz NOT NULL DEFAULT now(),
    phase_since timestamptz NOT NULL DEFAULT now(),
    phases jsonb NOT NULL DEFAULT '[]',
    finished_at timestamptz,
    error text,
    replaced text,
    snapshot text,
    snapshot_state text CHECK (snapshot_state IN ('wanted', 'taken', 'gone')),
    parts_deleted boolean NOT NULL DEFAULT false
);
CREATE UNIQUE INDEX one_running_rebuild ON rebuild ((true)) WHERE finished_at IS NULL;

-- A part covers the product ids after after_id, up to and including last_id (NULL: no end).
CREATE TABLE rebuild_part (
    rebuild_id bigint NOT NULL REFERENCES rebuild ON DELETE CASCADE,
    part integer NOT NULL,
    after_id text COLLATE "C" NOT NULL,
    last_id text COLLATE "C",
    exported integer,
    announced_at timestamptz,
    loaded integer,
    parked integer NOT NULL DEFAULT 0,
    loaded_at timestamptz,
    PRIMARY KEY (rebuild_id, part)
);

CREATE TABLE rebuild_queue (
    seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    product_id text NOT NULL
);

CREATE TABLE vector_backlog (
    product_id text COLLATE "C" PRIMARY KEY,
    version bigint NOT NULL,
    claimed_until timestamptz NOT NULL DEFAULT '-infinity'
);
CREATE INDEX ON vector_backlog (claimed_until);

-- Little-endian 32-bit floats.
CREATE TABLE embedding (
    model text NOT NULL,
    text_hash bytea NOT NULL,
    vector bytea NOT NULL,
    PRIMARY KEY (model, text_hash)
);

CREATE TABLE index_dead_letter (
    product_id text COLLATE "C" PRIMARY KEY,
    cause text NOT NULL,
    detail text NOT NULL,
    payload text NOT NULL,
    parked_at timestamptz NOT NULL DEFAULT now()
);
