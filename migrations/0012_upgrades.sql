-- `migrate` adds a row for the version that it leaves the schema at. A worker that was built for a
-- version from `oldest_worker` on may run on that one.
CREATE TABLE schema_compatibility (
    version bigint PRIMARY KEY,
    oldest_worker bigint NOT NULL
);
GRANT SELECT ON schema_compatibility TO PUBLIC;

-- It becomes the message's header of that name.
ALTER TABLE outbox ADD COLUMN traceparent text;
