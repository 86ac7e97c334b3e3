-- The staged SKUs whose product is neither stored nor staged, each with a `Conflict` as JSON.
SELECT
    n.origin,
    json_build_object('kind', 'no_product', 'product', n.product_id) AS conflict
FROM pg_temp.new_sku AS n
WHERE NOT EXISTS (SELECT FROM @product WHERE id = n.product_id)
  AND NOT EXISTS (SELECT FROM pg_temp.new_product WHERE id = n.product_id)
