-- One SKU's stock (ARGV[3]). Each seat is -1 if sold, 0 if free, and otherwise the deadline of its hold.
if not recovered() then return { 'not_recovered', '' } end
local sku = ARGV[3]
local stock = call('HMGET', prefix .. 'stock:' .. sku, 'epoch', 'price', 'capacity', 'sold', 'order', 'date', 'seated')
if stock[1] ~= epoch then return { 'obstacles', cjson.encode({ { code = 'not_loaded', sku_id = sku } }) } end
local reply = { price = tonumber(stock[2]), capacity = tonumber(stock[3]), sold = tonumber(stock[4]), date = stock[6] }
reply.held = claimed(sku)
reply.next_release = tonumber(call('ZRANGE', prefix .. 'claims:' .. sku, 0, 0, 'WITHSCORES')[2])
for index, seat in ipairs(stock[7] == '1' and cjson.decode(stock[5]) or NONE) do
  local state = -1
  if stamped(call('HGET', prefix .. 'seats:' .. sku, seat)) == 0 then
    state = math.max(0, call('PEXPIRETIME', seat_key(sku, seat)))
  end
  reply.seats = reply.seats or {}
  reply.seats[index] = { seat, state }
end
return { 'ok', cjson.encode(reply) }
