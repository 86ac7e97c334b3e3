-- The table $1, or those of its partitions, whose replica identity lacks one of the columns $2.
SELECT pg_class.oid::regclass::text AS name, indexrelid IS NOT NULL AS has_identity
FROM pg_class
LEFT JOIN pg_index ON indrelid = pg_class.oid
    AND CASE relreplident WHEN 'd' THEN indisprimary AND indimmediate WHEN 'i' THEN indisreplident END
WHERE (pg_class.oid = $1::regclass OR pg_class.oid IN (SELECT relid FROM pg_partition_tree($1::regclass)))
  AND relreplident <> 'f'
  AND (indexrelid IS NULL OR NOT $2::name[] <@ ARRAY(
      SELECT attname FROM pg_attribute WHERE attrelid = pg_class.oid AND attnum = ANY (indkey)
  ))
