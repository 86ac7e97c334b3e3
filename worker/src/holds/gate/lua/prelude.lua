-- The start of every holds script. Its keys, each under the namespace's prefix:
--
--   holds:epoch        the epoch under which live holds were brought back from PostgreSQL
--   holds:opening      names the recovery that did so
--   holds:deadlines    hold ids by deadline, or by the end of their pin, for the sweeper
--   holds:journal      changes on their way to PostgreSQL
--   holds:skus         the SKUs whose stock is loaded
--   hold:ID            the hold as JSON, kept for a while after it ends
--   idempotency:HASH   the id of the hold that was taken with this key
--   stock:SKU          epoch, price, capacity, sold and so on, as loaded from PostgreSQL
--   seats:SKU          seat -> "sold:version"
--   bought:SKU         holder -> "quantity:version"
--   seat:N:SKU:SEAT    the id of the hold that has this seat (N is the length of SKU)
--   claims:SKU         "quantity:id:holder" by deadline
--   claimed:SKU        the sum of the claims: in all under '', and by holder

local prefix = ARGV[1]
-- Names this run of the server. What was written under another epoch may have lost writes.
local epoch = ARGV[2]
-- protocol.rs gives each script's request and reply.
local request = cjson.decode(ARGV[3])

local call = redis.call
local seconds, microseconds = unpack(call('TIME'))
local now = seconds * 1000 + math.floor(microseconds / 1000)

local DEADLINES = prefix .. 'holds:deadlines'
local JOURNAL = prefix .. 'holds:journal'
local KEEP_ENDED_MS = 600000
local IDEMPOTENCY_SECS = 86400
local NEVER = 9000000000000
local ALL_HOLDERS = ''
local NONE = {}

-- Replies

local NOT_RECOVERED = '"not_recovered"'

local function not_loaded(skus)
  return cjson.encode({ not_loaded = skus })
end

local function answer(reply)
  return cjson.encode({ answer = reply })
end

local function is_recovered()
  return call('GET', prefix .. 'holds:epoch') == epoch
end

-- Claims: what live holds have of each SKU

local function seat_key(sku, seat)
  return prefix .. 'seat:' .. #sku .. ':' .. sku .. ':' .. seat
end

local function claim_name(hold, item)
  return item.quantity .. ':' .. hold.id .. ':' .. hold.holder
end

-- Returns the quantity and the holder.
local function split_claim(name)
  return string.match(name, '^(%d+):[^:]+:(.*)$')
end

local function drop_claim(sku, name)
  if call('ZREM', prefix .. 'claims:' .. sku, name) == 0 then return end
  local quantity, holder = split_claim(name)
  local sums = prefix .. 'claimed:' .. sku
  for _, field in ipairs({ ALL_HOLDERS, holder }) do
    if call('HINCRBY', sums, field, '-' .. quantity) <= 0 then call('HDEL', sums, field) end
  end
end

-- Returns what live holds have of a SKU, in all and for one holder. Lapsed claims are dropped
-- here, so freeing stock needs no sweeper.
local function claimed(sku, holder)
  for _, name in ipairs(call('ZRANGEBYSCORE', prefix .. 'claims:' .. sku, '-inf', now)) do
    drop_claim(sku, name)
  end
  local sums = prefix .. 'claimed:' .. sku
  local in_all, own = unpack(call('HMGET', sums, ALL_HOLDERS, holder or ALL_HOLDERS))
  return tonumber(in_all) or 0, tonumber(own) or 0
end

-- Takes the hold's items, or moves their deadline. A seat that another hold has is left alone.
local function claim(hold, deadline)
  for _, item in ipairs(hold.items) do
    local sku = item.sku_id
    for _, seat in ipairs(item.seats or NONE) do
      local key = seat_key(sku, seat)
      local was_free = call('SET', key, hold.id, 'NX', 'PXAT', deadline)
      if not was_free and call('GET', key) == hold.id then call('PEXPIREAT', key, deadline) end
    end
    local is_new = call('ZADD', prefix .. 'claims:' .. sku, deadline, claim_name(hold, item)) == 1
    if is_new then
      call('HINCRBY', prefix .. 'claimed:' .. sku, ALL_HOLDERS, item.quantity)
      call('HINCRBY', prefix .. 'claimed:' .. sku, hold.holder, item.quantity)
    end
  end
end

local function unclaim(hold)
  for _, item in ipairs(hold.items) do
    for _, seat in ipairs(item.seats or NONE) do
      local key = seat_key(item.sku_id, seat)
      if call('GET', key) == hold.id then call('DEL', key) end
    end
    drop_claim(item.sku_id, claim_name(hold, item))
  end
end

-- Holds

local function read_hold(id)
  local json = call('GET', prefix .. 'hold:' .. id)
  return json and cjson.decode(json)
end

-- Stores the hold and files it under its next deadline. Returns its JSON.
local function save(hold)
  local json = cjson.encode(hold)
  local key = prefix .. 'hold:' .. hold.id
  if hold.pin or hold.state == 'held' then
    call('SET', key, json)
    call('ZADD', DEADLINES, hold.pin and hold.pin.ends or hold.deadline, hold.id)
  else
    call('SET', key, json, 'PX', KEEP_ENDED_MS)
    call('ZREM', DEADLINES, hold.id)
  end
  return json
end

-- Saves a change that PostgreSQL must hear of. Returns the hold's JSON.
local function journal(hold, event, at, note)
  hold.revision = hold.revision + 1
  local json = save(hold)
  call('XADD', JOURNAL, '*', 'event', event, 'at', at, 'note', note or '', 'hold', json)
  return json
end

local function expire_if_lapsed(hold)
  if hold.state == 'held' and not hold.pin and hold.deadline <= now then
    hold.state = 'expired'
    unclaim(hold)
    journal(hold, 'expired', hold.deadline)
  end
end

-- Stock

-- Splits a "value:version" field. A missing one is 0 at version 0.
local function stamped(field)
  if not field then return 0, 0 end
  local value, version = string.match(field, '(%d+):(%d+)')
  return tonumber(value), tonumber(version)
end

-- Returns nil unless the stock was loaded under this epoch. Missing stock is never free stock.
local function read_stock(sku)
  local loaded_under, price, capacity, sold, seated, limit, date, off_sale = unpack(call(
    'HMGET', prefix .. 'stock:' .. sku,
    'epoch', 'price', 'capacity', 'sold', 'seated', 'limit', 'date', 'off_sale'))
  if loaded_under ~= epoch then return nil end
  return {
    price = tonumber(price),
    capacity = tonumber(capacity),
    sold = tonumber(sold),
    seated = seated == '1',
    limit = tonumber(limit),
    date = date,
    off_sale = off_sale == '1',
  }
end

local function seat_obstacle(sku, seats)
  local unknown = {}
  local taken = {}
  for _, seat in ipairs(seats) do
    local state = call('HGET', prefix .. 'seats:' .. sku, seat)
    if not state then
      unknown[#unknown + 1] = seat
    elseif stamped(state) == 1 or call('EXISTS', seat_key(sku, seat)) == 1 then
      taken[#taken + 1] = seat
    end
  end
  if #unknown > 0 then return { kind = 'unknown_seat', sku_id = sku, seats = unknown } end
  if #taken > 0 then return { kind = 'taken', sku_id = sku, seats = taken } end
end

-- Returns why the holder cannot have the item, or nil.
local function obstacle(item, stock, holder, rules)
  local sku = item.sku_id
  if stock.off_sale then return { kind = 'off_sale', sku_id = sku } end
  local held, own = claimed(sku, holder)

  if item.seats then
    local found = seat_obstacle(sku, item.seats)
    if found then return found end
  else
    local free = math.max(0, stock.capacity - stock.sold - held)
    if item.quantity > free then return { kind = 'taken', sku_id = sku, free = free } end
  end

  local limit = stock.limit > 0 and stock.limit or rules.default_limit
  if limit > 0 then
    local bought = stamped(call('HGET', prefix .. 'bought:' .. sku, holder))
    local left = math.max(0, limit - own - bought)
    if item.quantity > left then
      return { kind = 'holder_limit', sku_id = sku, limit = limit, free = left }
    end
  end

  if stock.seated and not item.seats then return { kind = 'choose_seats', sku_id = sku } end
  if stock.date < rules.today then return { kind = 'date_passed', sku_id = sku } end
end

