-- One SKU's stock, and those of its seats that have changed since the caller last looked.
if not is_recovered() then return NOT_RECOVERED end
local sku = request.sku_id
local terms = read_terms(sku)
if not terms then return not_loaded({ sku }) end

local born, layout = unpack(call('HMGET', prefix .. 'stock:' .. sku, 'born', 'layout'))
local opening = call('GET', prefix .. 'holds:opening')
local reply = {
  now = now,
  terms = loaded(sku).json,
  sale = sale(terms),
  layout = layout,
  edition = cjson.encode({ opening, born, layout, terms.peers }),
  cursors = {},
}

if not terms.seated then
  if not drop_lapsed_of(terms.pool) then return AGAIN end
  local _, next_release = unpack(call('ZRANGE', prefix .. 'claims:' .. sku, 0, 0, 'WITHSCORES'))
  reply.units = {
    sold = loaded(sku).sold,
    held = claimed(sku, ALL_HOLDERS),
    left = units_left(sku, terms, NONE),
    next_release = tonumber(next_release),
  }
  return answer(reply)
end

-- The deadline of the seat's hold, or minus its state.
local function mark(seat)
  local deadline = 0
  local is_withheld = false
  for _, member in ipairs(terms.pool) do
    local state = stamped(call('HGET', prefix .. 'seats:' .. member, seat))
    if state == SOLD then return -SOLD end
    is_withheld = is_withheld or state == WITHHELD
    deadline = math.max(deadline, call('PEXPIRETIME', seat_key(member, seat)))
  end
  return is_withheld and -WITHHELD or deadline
end

-- Under another edition, nothing that the caller has seen still counts.
local cursors = request.edition == reply.edition and request.cursors or NONE
local room = request.most
for _, member in ipairs(terms.pool) do
  -- A cursor stays text, since JSON would round it.
  local cursor = cursors[member] or '0'
  local changed = call(
    'ZRANGEBYSCORE', prefix .. 'changes:' .. member, '(' .. cursor, '+inf', 'WITHSCORES', 'LIMIT', 0, room)
  for index = 1, #changed, 2 do
    reply.marks = reply.marks or {}
    table.insert(reply.marks, { changed[index], mark(changed[index]) })
    cursor = changed[index + 1]
    room = room - 1
  end
  reply.cursors[member] = cursor
end
return answer(reply)
