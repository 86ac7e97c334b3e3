-- Holds, and their claims on each SKU.

local DEADLINES = prefix .. 'holds:deadlines'
local JOURNAL = prefix .. 'holds:journal'
local KEEP_ENDED_MS = 600000
local IDEMPOTENCY_SECS = 86400
local NEVER = 9000000000000
-- Two fields of claimed:SKU that no holder can be named.
local ALL_HOLDERS = ''
local CLAIM_COUNT = '\n'

-- How many more lapsed claims this run of the script may drop.
local may_drop = 300

local function claim_name(hold, item)
  return item.quantity .. ':' .. hold.id .. ':' .. hold.holder
end

local function subtract(sums, field, amount)
  if call('HINCRBY', sums, field, '-' .. amount) <= 0 then call('HDEL', sums, field) end
end

local function drop_claim(sku, name)
  if call('ZREM', prefix .. 'claims:' .. sku, name) == 0 then return end
  local quantity, holder = string.match(name, '^(%d+):[^:]+:(.*)$')
  local sums = prefix .. 'claimed:' .. sku
  subtract(sums, ALL_HOLDERS, quantity)
  subtract(sums, holder, quantity)
  subtract(sums, CLAIM_COUNT, 1)
end

-- Drops the SKU's lapsed claims, so that freeing stock needs no sweeper. Returns false if there
-- were too many for one run, and the caller must then ask for another.
local function drop_lapsed(sku)
  local lapsed = call('ZRANGEBYSCORE', prefix .. 'claims:' .. sku, '-inf', now, 'LIMIT', 0, may_drop + 1)
  for _, name in ipairs(lapsed) do
    if may_drop == 0 then return false end
    may_drop = may_drop - 1
    drop_claim(sku, name)
  end
  return true
end

-- What one holder, or all, have claimed of a SKU. It includes lapsed claims until they are dropped.
local function claimed(sku, holder)
  return tonumber(call('HGET', prefix .. 'claimed:' .. sku, holder)) or 0
end

-- Takes the hold's items, or moves their deadline. A seat that another hold has is left alone.
local function claim(hold, deadline)
  for _, item in ipairs(hold.items) do
    local sku = item.sku_id
    if item.seats then
      for _, seat in ipairs(item.seats) do
        local key = seat_key(sku, seat)
        local was_free = call('SET', key, hold.id, 'NX', 'PXAT', deadline)
        if not was_free and call('GET', key) == hold.id then call('PEXPIREAT', key, deadline) end
      end
      note_changes(sku, item.seats)
    end
    local is_new = call('ZADD', prefix .. 'claims:' .. sku, deadline, claim_name(hold, item)) == 1
    if is_new then
      local sums = prefix .. 'claimed:' .. sku
      call('HINCRBY', sums, ALL_HOLDERS, item.quantity)
      call('HINCRBY', sums, hold.holder, item.quantity)
      call('HINCRBY', sums, CLAIM_COUNT, '1')
    end
  end
end

local function unclaim(hold)
  for _, item in ipairs(hold.items) do
    if item.seats then
      for _, seat in ipairs(item.seats) do
        local key = seat_key(item.sku_id, seat)
        if call('GET', key) == hold.id then call('DEL', key) end
      end
      note_changes(item.sku_id, item.seats)
    end
    drop_claim(item.sku_id, claim_name(hold, item))
  end
end

local function read_hold(id)
  local json = call('GET', prefix .. 'hold:' .. id)
  return json and cjson.decode(json)
end

local function total(hold)
  local sum = 0
  for _, item in ipairs(hold.items) do sum = sum + item.unit_price * item.quantity end
  for _, adjustment in ipairs(hold.adjustments or NONE) do sum = sum + adjustment.amount end
  return sum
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

  if hold.awaits_deposit and hold.state == 'held' then
    call('ZADD', prefix .. 'deposits:' .. hold.holder, hold.deadline, hold.id)
  elseif hold.awaits_deposit then
    call('ZREM', prefix .. 'deposits:' .. hold.holder, hold.id)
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
    hold.origin = nil
    unclaim(hold)
    journal(hold, 'expired', hold.deadline)
  end
end

