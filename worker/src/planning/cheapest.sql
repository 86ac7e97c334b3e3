-- The $7 products of each category, in a region spelled as one of $3, that cost a party of $6
-- least on any one date from $4 to $5.
SELECT jsonb_build_object(
    'id', id,
    'name', name,
    'category', category,
    'region', region,
    'district', district
)
FROM (
    SELECT p.*,
           row_number() OVER (PARTITION BY category ORDER BY cost, id) AS place
    FROM @product AS p,
         LATERAL (
             SELECT min(price * ceil($6::numeric / guests)) AS cost
             FROM @sku AS s
             WHERE product_id = p.id
               AND {on_sale}
               AND date BETWEEN $4 AND $5
               AND (capacity - sold)::bigint * guests >= $6
         ) AS offers
    WHERE region = ANY ($3) AND cost IS NOT NULL
) AS ranked
WHERE place <= $7
ORDER BY place
