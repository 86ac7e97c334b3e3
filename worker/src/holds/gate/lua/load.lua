-- Writes a SKU's stock as PostgreSQL had it at one version, keeping what later sales have written.
local sku = request.sku_id
local stock = prefix .. 'stock:' .. sku
local version = tonumber(request.version)

-- `counted_at` is the version of the sold count, and `loaded_at` that of the last whole load.
local counted_at, loaded_at, loaded_under, sold, capacity, price =
  unpack(call('HMGET', stock, 'version', 'loaded', 'epoch', 'sold', 'capacity', 'price'))
if version < (tonumber(loaded_at) or 0) then return answer('not_needed') end

local differs = tonumber(sold) ~= request.sold
  or tonumber(capacity) ~= request.capacity
  or tonumber(price) ~= request.price

-- Makes a hash of stamped fields hold `wanted`, apart from fields that a later version wrote.
local function replace(key, wanted)
  local fields = call('HGETALL', key)
  for index = 1, #fields, 2 do
    local name = fields[index]
    local value, written_at = stamped(fields[index + 1])
    if written_at > version or wanted[name] == value then
      wanted[name] = nil
    elseif not wanted[name] then
      call('HDEL', key, name)
      differs = differs or value > 0
    end
  end
  for name, value in pairs(wanted) do
    call('HSET', key, name, value .. ':' .. request.version)
    differs = true
  end
end
replace(prefix .. 'seats:' .. sku, request.seats)
replace(prefix .. 'bought:' .. sku, request.bought)

-- Only a recovery waits for the confirmations whose pins Redis lost. What was read before it ended
-- may lack their sales, so it is kept but does not count as loaded.
local is_current = is_recovered() and request.opening == (call('GET', prefix .. 'holds:opening') or '')
call('HSET', stock,
  'epoch', is_current and epoch or '',
  'loaded', request.version,
  'price', request.price,
  'capacity', request.capacity,
  'seated', request.seated and 1 or 0,
  'off_sale', request.off_sale and 1 or 0,
  'order', request.seat_order,
  'limit', request.holder_limit,
  'date', request.date)
if version >= (tonumber(counted_at) or 0) then
  call('HSET', stock, 'sold', request.sold, 'version', request.version)
end
call('SADD', prefix .. 'holds:skus', sku)

-- A difference is a repair only if Redis claimed to have this very version.
local had_this_version = loaded_under == epoch
  and counted_at == request.version
  and loaded_at == request.version
return answer(differs and had_this_version and 'repaired' or 'not_needed')
