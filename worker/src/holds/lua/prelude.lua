-- The start of every holds script. ARGV[1] is the key prefix and ARGV[2] the server's epoch, as the connection saw it.
--
--   holds:epoch        the epoch under which live holds were brought back from PostgreSQL
--   holds:deadlines    hold id by deadline (or by the end of its pin), for the sweeper
--   holds:journal      changes on their way to PostgreSQL
--   hold:ID            the hold as JSON; kept for a while after it ends
--   stock:SKU          epoch, price, capacity, sold, ... as loaded from PostgreSQL
--   seats:SKU          seat -> "sold:version"
--   bought:SKU         holder -> "quantity:version"
--   seat:N:SKU:SEAT    the id of the hold that has this seat (N is the length of SKU)
--   claims:SKU         "quantity:id:holder" by deadline
--   claimed:SKU        the sum of the claims: in all under '', and by holder
local prefix, epoch = ARGV[1], ARGV[2]
local call = redis.call
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local DEADLINES = prefix .. 'holds:deadlines'
local KEEP_ENDED_MS = 600000
local NEVER = 9000000000000
local NONE = {}

local function recovered() return call('GET', prefix .. 'holds:epoch') == epoch end
local function seat_key(sku, seat) return prefix .. 'seat:' .. #sku .. ':' .. sku .. ':' .. seat end
local function claim_name(hold, item) return item.quantity .. ':' .. hold.id .. ':' .. hold.holder end

-- Splits a "value:version" field. A missing one is 0 at version 0.
local function stamped(field)
  if not field then return 0, 0 end
  local value, version = string.match(field, '(%d+):(%d+)')
  return tonumber(value), tonumber(version)
end

local function drop_claim(sku, name)
  if call('ZREM', prefix .. 'claims:' .. sku, name) == 0 then return end
  local quantity, holder = string.match(name, '^(%d+):[^:]+:(.*)$')
  local sums = prefix .. 'claimed:' .. sku
  for _, field in ipairs({ '', holder }) do
    if call('HINCRBY', sums, field, '-' .. quantity) <= 0 then call('HDEL', sums, field) end
  end
end

-- What live holds have of a SKU, in all and for one holder. Lapsed claims go here, so freeing needs no sweeper.
local function claimed(sku, holder)
  for _, name in ipairs(call('ZRANGEBYSCORE', prefix .. 'claims:' .. sku, '-inf', now)) do drop_claim(sku, name) end
  local sums = call('HMGET', prefix .. 'claimed:' .. sku, '', holder or '')
  return tonumber(sums[1]) or 0, tonumber(sums[2]) or 0
end

-- Takes the hold's items, or moves their deadline. A seat that another hold has is left alone.
local function claim(hold, deadline)
  for _, item in ipairs(hold.items) do
    local sku = item.sku_id
    for _, seat in ipairs(item.seats or NONE) do
      local key = seat_key(sku, seat)
      if not call('SET', key, hold.id, 'NX', 'PXAT', deadline) and call('GET', key) == hold.id then
        call('PEXPIREAT', key, deadline)
      end
    end
    if call('ZADD', prefix .. 'claims:' .. sku, deadline, claim_name(hold, item)) == 1 then
      call('HINCRBY', prefix .. 'claimed:' .. sku, '', item.quantity)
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

local function read(id)
  local json = call('GET', prefix .. 'hold:' .. id)
  return json and cjson.decode(json)
end

-- Stores the hold and files it under its next deadline. Returns its JSON.
local function save(hold)
  local json, key = cjson.encode(hold), prefix .. 'hold:' .. hold.id
  if hold.pin or hold.state == 'held' then
    call('SET', key, json)
    call('ZADD', DEADLINES, hold.pin and hold.pin.ends or hold.deadline, hold.id)
  else
    call('SET', key, json, 'PX', KEEP_ENDED_MS)
    call('ZREM', DEADLINES, hold.id)
  end
  return json
end

local function journal(hold, event, at, note)
  hold.revision = hold.revision + 1
  local json = save(hold)
  call('XADD', prefix .. 'holds:journal', '*', 'event', event, 'at', at, 'note', note or '', 'hold', json)
  return json
end

local function expire_if_lapsed(hold)
  if hold.state == 'held' and not hold.pin and hold.deadline <= now then
    hold.state = 'expired'
    unclaim(hold)
    journal(hold, 'expired', hold.deadline)
  end
end

-- Whether an item can be had: nil and its stock if so, and otherwise why not.
local function obstacle(item, holder, default_limit)
  local sku = item.sku_id
  local stock = call('HMGET', prefix .. 'stock:' .. sku, 'epoch', 'price', 'capacity', 'sold', 'seated', 'limit', 'date')
  if stock[1] ~= epoch then return { code = 'not_loaded', sku_id = sku } end
  local held, own = claimed(sku, holder)
  local unknown, taken = {}, {}
  for _, seat in ipairs(item.seats or NONE) do
    local state = call('HGET', prefix .. 'seats:' .. sku, seat)
    if not state then
      unknown[#unknown + 1] = seat
    elseif stamped(state) == 1 or call('EXISTS', seat_key(sku, seat)) == 1 then
      taken[#taken + 1] = seat
    end
  end
  if #unknown > 0 then return { code = 'unknown_seat', sku_id = sku, seats = unknown } end
  if #taken > 0 then return { code = 'taken', sku_id = sku, seats = taken } end
  local free = math.max(0, stock[3] - stock[4] - held)
  if not item.seats and item.quantity > free then return { code = 'taken', sku_id = sku, free = free } end
  local limit = default_limit and (stock[6] ~= '0' and tonumber(stock[6]) or default_limit) or 0
  if limit > 0 then
    own = own + stamped(call('HGET', prefix .. 'bought:' .. sku, holder))
    if own + item.quantity > limit then
      return { code = 'holder_limit', sku_id = sku, limit = limit, free = math.max(0, limit - own) }
    end
  end
  if stock[5] == '1' and not item.seats then return { code = 'choose_seats', sku_id = sku } end
  return nil, stock
end

