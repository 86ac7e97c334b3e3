-- How much of each SKU in ARGV[3] live holds have, as pairs, leaving out those with none.
if not recovered() then return { 'not_recovered', '' } end
local found = {}
for _, sku in ipairs(cjson.decode(ARGV[3])) do
  if call('EXISTS', prefix .. 'claimed:' .. sku) == 1 then found[#found + 1] = cjson.encode({ sku, (claimed(sku)) }) end
end
return { 'ok', '[' .. table.concat(found, ',') .. ']' }
