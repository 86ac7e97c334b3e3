-- Turns a confirmed hold's claims into sold stock. ARGV: the hold, and for each item its SKU's totals after the sale.
-- It writes even to stock that is not loaded, so that a load which began before the sale cannot undo it.
local hold, sales = cjson.decode(ARGV[3]), cjson.decode(ARGV[4])
for index, sale in ipairs(sales) do
  local item, version = hold.items[index], tonumber(sale.version)
  local stock = prefix .. 'stock:' .. item.sku_id
  local known = call('HMGET', stock, 'version', 'loaded')
  if version > (tonumber(known[1]) or 0) then call('HSET', stock, 'sold', sale.sold, 'version', sale.version) end
  if version > (tonumber(known[2]) or 0) then
    for _, seat in ipairs(item.seats or NONE) do
      call('HSET', prefix .. 'seats:' .. item.sku_id, seat, '1:' .. sale.version)
    end
    local bought = prefix .. 'bought:' .. item.sku_id
    local _, written = stamped(call('HGET', bought, hold.holder))
    if version > written then call('HSET', bought, hold.holder, sale.bought .. ':' .. sale.version) end
  end
end
unclaim(hold)
save(hold)
return { 'ok', '' }
