
GRANT USAGE ON SCHEMA {schema} TO {role};
GRANT SELECT, INSERT, UPDATE, DELETE ON {outbox}, {parked}, {sent}, {relay} TO {role};

-- This has an effect only where row-level security is on.
DROP POLICY IF EXISTS waypost_relay ON {outbox};
CREATE POLICY waypost_relay ON {outbox} TO {role} USING (true);
