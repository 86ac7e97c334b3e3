-- What the staged SKUs would do that their file may not have meant, each kind as a `Caution` in JSON.
WITH changed AS (
    SELECT id, t.sold, t.peers, n.date, n.start, n.section,
           (n.date, n.start, n.valid_until) IS DISTINCT FROM (t.date, t.start, t.valid_until) AS is_moved
    FROM pg_temp.new_sku AS n JOIN @sku AS t USING (id)
    WHERE (n.date, n.start, n.valid_until, n.section) IS DISTINCT FROM (t.date, t.start, t.valid_until, t.section)
)
SELECT json_build_object('kind', 'moved', 'skus', count(*), 'example', min(id), 'sold', sum(sold))
FROM changed
WHERE is_moved
HAVING sum(sold) > 0

UNION ALL

SELECT json_build_object('kind', 'parted', 'skus', min(ARRAY[changed.id, t.id]))
FROM changed
CROSS JOIN unnest(changed.peers) AS peer_id
JOIN @sku AS t ON t.id = peer_id
LEFT JOIN changed AS peer ON peer.id = t.id
WHERE changed.sold + t.sold > 0
  AND CASE WHEN peer.id IS NULL
          THEN (changed.date, changed.start, changed.section) IS DISTINCT FROM (t.date, t.start, t.section)
          ELSE (changed.date, changed.start, changed.section) IS DISTINCT FROM (peer.date, peer.start, peer.section)
      END
HAVING count(*) > 0

UNION ALL

SELECT json_build_object('kind', 'limit_by_grade', 'product', min(product_id))
FROM (
    SELECT product_id FROM pg_temp.new_sku
    WHERE holder_limit IS NOT NULL AND grade IS NOT NULL
    GROUP BY product_id, date, start
    HAVING count(*) > 1
) AS graded
WHERE NOT EXISTS (SELECT FROM pg_temp.new_product WHERE id = product_id AND holder_limit IS NOT NULL)
  AND NOT EXISTS (SELECT FROM @product WHERE id = product_id AND holder_limit IS NOT NULL)
HAVING count(*) > 0
