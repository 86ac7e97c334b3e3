-- Writes one part of a SKU's stock as PostgreSQL had it. The last part makes it count as loaded.
local count = request.count
local stock = prefix .. 'stock:' .. count.sku_id
local counted_at, loaded_at, loaded_under = unpack(call('HMGET', stock, 'version', 'loaded', 'epoch'))
if tonumber(count.version) < (tonumber(loaded_at) or 0) then return answer('not_needed') end

local differs = write_count(count)

if request.last then
  -- Only a recovery waits for the confirmations whose pins Redis lost. What was read before it
  -- ended may lack their sales, so it is kept but does not count as loaded.
  local opening = call('GET', prefix .. 'holds:opening') or ''
  local is_current = is_recovered() and request.last.opening == opening
  call('HSET', stock, 'epoch', is_current and epoch or '', 'loaded', count.version, 'layout', request.last.layout)
  call('HSETNX', stock, 'born', now)
  call('SADD', prefix .. 'holds:skus', count.sku_id)
end

-- A difference is a repair only if Redis claimed to have this very version.
local had_this_version = loaded_under == epoch
  and counted_at == count.version
  and loaded_at == count.version
return answer(differs and had_this_version and 'repaired' or 'not_needed')
