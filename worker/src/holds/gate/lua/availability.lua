-- One SKU's stock, and the state of each of its seats.
if not is_recovered() then return NOT_RECOVERED end
local sku = request.sku_id
local stock = read_stock(sku)
if not stock then return not_loaded({ sku }) end

local SOLD = -1
local FREE = 0

-- A held seat's mark is the deadline of its hold.
local function mark(seat)
  if stamped(call('HGET', prefix .. 'seats:' .. sku, seat)) ~= 0 then return SOLD end
  return math.max(FREE, call('PEXPIRETIME', seat_key(sku, seat)))
end

-- This drops the lapsed claims, so it comes before the earliest one is read.
local held = claimed(sku)
local _, next_release = unpack(call('ZRANGE', prefix .. 'claims:' .. sku, 0, 0, 'WITHSCORES'))

local reply = {
  date = stock.date,
  price = stock.price,
  capacity = stock.capacity,
  sold = stock.sold,
  held = held,
  off_sale = stock.off_sale,
  next_release = tonumber(next_release),
}
if stock.seated then
  for index, seat in ipairs(cjson.decode(call('HGET', prefix .. 'stock:' .. sku, 'order'))) do
    reply.seats = reply.seats or {}
    reply.seats[index] = { seat, mark(seat) }
  end
end
return answer(reply)
