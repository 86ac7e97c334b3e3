-- Adds up one SKU's claims again (ARGV[3]), and returns 'repaired' if the stored sum was wrong.
local sku = ARGV[3]
local stored, sums = claimed(sku), { [''] = 0 }
for _, name in ipairs(call('ZRANGE', prefix .. 'claims:' .. sku, 0, -1)) do
  local quantity, holder = string.match(name, '^(%d+):[^:]+:(.*)$')
  sums[''], sums[holder] = sums[''] + quantity, (sums[holder] or 0) + quantity
end
if sums[''] == stored then return { 'ok', '' } end
call('DEL', prefix .. 'claimed:' .. sku)
for field, sum in pairs(sums) do call('HSET', prefix .. 'claimed:' .. sku, field, sum) end
return { 'ok', 'repaired' }
