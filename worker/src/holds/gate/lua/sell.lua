-- Turns a confirmed hold's claims into sold stock.
--
-- It writes even to stock that is not loaded, so that a load which began before the sale cannot
-- undo it.
local hold = request.hold

for _, sale in ipairs(request.sales) do
  local stock = prefix .. 'stock:' .. sale.sku_id
  local version = tonumber(sale.version)
  local counted_at, loaded_at = unpack(call('HMGET', stock, 'version', 'loaded'))

  -- Sales arrive in any order, and each carries the total so far.
  if version > (tonumber(counted_at) or 0) then
    call('HSET', stock, 'sold', sale.sold, 'version', sale.version)
  end

  -- A later load has this sale in it already, or its cancellation.
  if version > (tonumber(loaded_at) or 0) then
    for _, seat in ipairs(sale.seats) do
      call('HSET', prefix .. 'seats:' .. sale.sku_id, seat, '1:' .. sale.version)
    end
    local bought = prefix .. 'bought:' .. sale.sku_id
    local _, written_at = stamped(call('HGET', bought, hold.holder))
    if version > written_at then
      call('HSET', bought, hold.holder, sale.bought .. ':' .. sale.version)
    end
  end
end

unclaim(hold)
save(hold)
return answer('done')
