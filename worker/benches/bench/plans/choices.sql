-- The candidates that could fill one stop of a plan. A lodging's stop has no times.
WITH stop AS (
    SELECT $1::text[] AS candidates,
           $2::text AS category,
           $3::bigint AS party,
           $4::date AS date,
           $5::text::time AS starts,
           $6::text::time AS ends
)
SELECT product.id, product.lat, product.lng
FROM product, stop
WHERE product.id = ANY (stop.candidates)
  AND product.category = stop.category
  -- It has room for the party, in a session that starts then if it has sessions.
  AND EXISTS (
      SELECT FROM sku
      WHERE sku.product_id = product.id
        AND sku.date = stop.date
        AND (sku.capacity - sku.sold)::bigint * sku.guests >= stop.party
        AND (stop.starts IS NULL OR sku.start IS NULL OR sku.start = stop.starts)
  )
  -- It is open throughout. Unknown hours count as open, as they do for the planner.
  AND (
      stop.starts IS NULL
      OR product.hours IS NULL
      OR EXISTS (
          SELECT
          FROM jsonb_array_elements(product.hours -> to_char(stop.date, 'dy')) AS span,
               LATERAL (SELECT (span ->> 0)::time AS opens, (span ->> 1)::time AS closes) AS open
          WHERE opens <= stop.starts
            AND (stop.ends <= closes OR closes < opens)
      )
  )
ORDER BY product.id
