-- Adds up one SKU's claims again, and mends the stored sums if their total was wrong.
local sku = request.sku_id
local stored = claimed(sku)

local sums = { [ALL_HOLDERS] = 0 }
for _, name in ipairs(call('ZRANGE', prefix .. 'claims:' .. sku, 0, -1)) do
  local quantity, holder = split_claim(name)
  sums[ALL_HOLDERS] = sums[ALL_HOLDERS] + quantity
  sums[holder] = (sums[holder] or 0) + quantity
end
if sums[ALL_HOLDERS] == stored then return answer('not_needed') end

call('DEL', prefix .. 'claimed:' .. sku)
for field, sum in pairs(sums) do
  call('HSET', prefix .. 'claimed:' .. sku, field, sum)
end
return answer('repaired')
