-- A partition does not inherit that, so run this again after adding one.
DO $$ DECLARE part regclass; BEGIN
    FOR part IN
        SELECT relid FROM unnest(ARRAY[{tables}]) AS parent, pg_partition_tree(parent) WHERE level > 0
    LOOP
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', part);
    END LOOP;
END $$;
