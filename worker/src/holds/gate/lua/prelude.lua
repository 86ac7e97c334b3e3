-- The start of every holds script. Its keys, each under the namespace's prefix:
--
--   holds:epoch        the epoch under which live holds were brought back from PostgreSQL
--   holds:opening      names the recovery that did so
--   holds:deadlines    hold ids by deadline, or by the end of their pin, for the sweeper
--   holds:journal      changes on their way to PostgreSQL
--   holds:skus         the SKUs whose stock is loaded
--   hold:ID            the hold as JSON, kept for a while after it ends
--   idempotency:HASH   the id of the hold that was taken with this key
--   deposits:HOLDER    the ids of the holds that await a deposit, by deadline
--   stock:SKU          epoch, terms, sold and so on, as loaded from PostgreSQL
--   layout:DIGEST      the names of a SKU's seats and its aisles, which no script reads
--   seats:SKU          seat -> "state:version"
--   bought:SKU         holder -> "quantity:version"
--   seat:N:SKU:SEAT    the id of the hold that has this seat (N is the length of SKU)
--   changes:SKU        each seat that has ever been taken, by the number of its latest change
--   claims:SKU         "quantity:id:holder" by deadline
--   claimed:SKU        the sum of the claims, in all and by holder, and how many they are
--
-- Everything is kept by SKU. A rule that spans several SKUs reads the keys of each, so no key
-- changes its name when a showing moves.

local prefix = ARGV[1]
-- Names this run of the server. What was written under another epoch may have lost writes.
local epoch = ARGV[2]
-- protocol.rs gives each script's request and reply.
local request = cjson.decode(ARGV[3])

local call = redis.call
local seconds, microseconds = unpack(call('TIME'))
local now = seconds * 1000 + math.floor(microseconds / 1000)

local NONE = {}

-- A seat's state in seats:SKU
local UNSOLD = 0
local SOLD = 1
local WITHHELD = 2

-- Replies

local NOT_RECOVERED = '"not_recovered"'
local AGAIN = '"again"'

local function not_loaded(skus)
  return cjson.encode({ not_loaded = skus })
end

local function answer(reply)
  return cjson.encode({ answer = reply })
end

local function is_recovered()
  return call('GET', prefix .. 'holds:epoch') == epoch
end

-- Seats

local function seat_key(sku, seat)
  return prefix .. 'seat:' .. #sku .. ':' .. sku .. ':' .. seat
end

-- Splits a "value:version" field. A missing one is 0 at version 0.
local function stamped(field)
  if not field then return 0, 0 end
  local value, version = string.match(field, '(%d+):(%d+)')
  return tonumber(value), tonumber(version)
end

-- Has each worker's picture of the hall read these seats again.
local function note_changes(sku, seats)
  local changes = prefix .. 'changes:' .. sku
  local _, latest = unpack(call('ZRANGE', changes, -1, -1, 'WITHSCORES'))
  -- The clock keeps the numbers rising even if the key has been lost.
  local number = math.max(tonumber(latest) or 0, now * 1000)
  for index, seat in ipairs(seats) do
    call('ZADD', changes, number + index, seat)
  end
end

