-- Writing what PostgreSQL says is sold.
--
-- Loads, sales and cancellations arrive in any order. Each field keeps the version that wrote it,
-- and the highest wins.

-- Returns the names whose value has changed, and those whose value is not 0.
local function stamp(key, values, version)
  if #values == 0 then return NONE, NONE end
  local changed = {}
  local taken = {}
  local number = tonumber(version)
  for _, pair in ipairs(values) do
    local name, value = pair[1], pair[2]
    local old, written_at = stamped(call('HGET', key, name))
    if written_at < number or (written_at == number and old ~= value) or written_at == 0 then
      call('HSET', key, name, value .. ':' .. version)
      if old ~= value then changed[#changed + 1] = name end
    end
    if value ~= 0 and old == value then taken[#taken + 1] = name end
  end
  return changed, taken
end

-- Writes a `Count`, or the part of one that it is given. Returns whether Redis had said otherwise.
-- It writes even to stock that is not loaded, so that a load which began earlier cannot undo it.
local function write_count(count)
  local sku = count.sku_id
  local stock = prefix .. 'stock:' .. sku
  local version = tonumber(count.version)
  -- `counted_at` is the version of the sold count, and `loaded_at` that of the last whole load.
  local counted_at, loaded_at, sold = unpack(call('HMGET', stock, 'version', 'loaded', 'sold'))
  if version < (tonumber(loaded_at) or 0) then return false end

  local seats, taken = stamp(prefix .. 'seats:' .. sku, count.seats, count.version)
  local holders = stamp(prefix .. 'bought:' .. sku, count.bought, count.version)
  for _, seat in ipairs(taken) do
    if not call('ZSCORE', prefix .. 'changes:' .. sku, seat) then table.insert(seats, seat) end
  end
  if #seats > 0 then note_changes(sku, seats) end

  local differs = #seats > 0 or #holders > 0
  if count.sold and version >= (tonumber(counted_at) or 0) then
    differs = differs or tonumber(sold) ~= count.sold
    call('HSET', stock, 'sold', count.sold, 'version', count.version)
  end
  return differs
end

