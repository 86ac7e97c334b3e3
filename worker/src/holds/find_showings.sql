-- One SKU of each showing that has $1 in a SKU's id, or in its name if it is a show or has sold
-- anything. Those that have sold come first, and then those that are to come.
SELECT (array_agg(s.id ORDER BY lower(s.id) = $1 DESC, price DESC, s.id))[1], @showing_title(name, date, start)
FROM @sku AS s JOIN @product AS p ON p.id = product_id
WHERE NOT s.withdrawn
  AND (strpos(lower(s.id), $1) > 0 AND lower(p.id) <> $1
       OR strpos(replace(lower(name), ' ', ''), replace($1, ' ', '')) > 0
          AND date >= $2::date
          AND (category = 'performance' OR sold > 0))
GROUP BY p.id, date, start
ORDER BY bool_or(lower(s.id) = $1) DESC, date < current_date, sum(sold) > 0 DESC, date, start, p.id
