-- The $5 products of each category, in a region spelled as one of $1, that cost a party of $4
-- least on any one date from $2 to $3.
SELECT jsonb_build_object(
    'id', id,
    'name', name,
    'category', category,
    'region', region,
    'district', district
)
FROM (
    SELECT product.*,
           row_number() OVER (PARTITION BY category ORDER BY cost, id) AS place
    FROM @product AS product,
         LATERAL (
             SELECT min(price * ceil($4::numeric / guests)) AS cost
             FROM @sku
             WHERE product_id = product.id
               AND NOT withdrawn
               AND date BETWEEN $2 AND $3
               AND (capacity - sold)::bigint * guests >= $4
         ) AS offers
    WHERE region = ANY ($1) AND cost IS NOT NULL AND NOT (hidden OR withdrawn)
) AS ranked
WHERE place <= $5
ORDER BY place
