-- Checks that one SKU's claims and their sums still belong together, as they do not once either
-- has been evicted. If not, both go, and restore.lua then claims again for each live hold.
local claims = prefix .. 'claims:' .. request.sku_id
local sums = prefix .. 'claimed:' .. request.sku_id

local count = call('ZCARD', claims)
local is_sound = claimed(request.sku_id, CLAIM_COUNT) == count
  and claimed(request.sku_id, ALL_HOLDERS) >= count
if is_sound then return answer('not_needed') end

call('UNLINK', claims, sums)
return answer('repaired')
