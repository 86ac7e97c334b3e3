-- Writes a SKU's stock as PostgreSQL had it at one version, keeping whatever later sales have written.
-- Returns 'repaired' if Redis held something else for that same version.
local sku = cjson.decode(ARGV[3])
local stock, version = prefix .. 'stock:' .. sku.id, tonumber(sku.version)
local known = call('HMGET', stock, 'version', 'loaded', 'epoch', 'sold', 'capacity', 'price')
if version < (tonumber(known[2]) or 0) then return { 'ok', '' } end
local differs = tonumber(known[4]) ~= sku.sold or tonumber(known[5]) ~= sku.capacity or tonumber(known[6]) ~= sku.price

local function replace(key, wanted)
  local fields = call('HGETALL', key)
  for i = 1, #fields, 2 do
    local name, value, written = fields[i], stamped(fields[i + 1])
    if written > version or wanted[name] == value then
      wanted[name] = nil
    elseif not wanted[name] then
      call('HDEL', key, name)
      differs = differs or value > 0
    end
  end
  for name, value in pairs(wanted) do
    call('HSET', key, name, value .. ':' .. sku.version)
    differs = true
  end
end
replace(prefix .. 'seats:' .. sku.id, sku.seats)
replace(prefix .. 'bought:' .. sku.id, sku.bought)

call('HSET', stock, 'epoch', epoch, 'loaded', sku.version, 'price', sku.price, 'capacity', sku.capacity,
  'seated', sku.order == 'null' and 0 or 1, 'order', sku.order, 'limit', sku.limit, 'date', sku.date)
if version >= (tonumber(known[1]) or 0) then call('HSET', stock, 'sold', sku.sold, 'version', sku.version) end
call('SADD', prefix .. 'holds:skus', sku.id)
return { 'ok', differs and known[3] == epoch and known[1] == sku.version and known[2] == sku.version and 'repaired' or '' }
