-- Whether a hold's items can be had. It follows claims.lua.

-- No script that asks about stock changes it, so each SKU is read once in a run.
local stocks = {}

-- Returns false unless the stock was loaded under this epoch. Missing stock is never free stock.
local function loaded(sku)
  if stocks[sku] == nil then
    local loaded_under, json, sold, halted_until =
      unpack(call('HMGET', prefix .. 'stock:' .. sku, 'epoch', 'terms', 'sold', 'halted_until'))
    stocks[sku] = loaded_under == epoch and json and {
      json = json,
      sold = tonumber(sold),
      -- An operator's stop is on its way to PostgreSQL.
      is_halted = now < (tonumber(halted_until) or 0),
    }
  end
  return stocks[sku]
end

-- Returns nil unless the SKU is loaded, and so are all that it is judged with.
local function read_terms(sku)
  local stock = loaded(sku)
  if not stock then return nil end
  if not stock.terms then
    local terms = cjson.decode(stock.json)
    for _, others in ipairs({ terms.peers, terms.mates }) do
      for _, other in ipairs(others) do
        if not loaded(other) then return nil end
      end
    end
    -- The SKUs that draw on its stock, and those of its showing, with itself first in each.
    terms.pool = { sku, unpack(terms.peers) }
    terms.showing = { sku, unpack(terms.mates) }
    terms.halt = terms.halt or (stock.is_halted and 'sale_stopped')
    stock.terms = terms
  end
  return stock.terms
end

-- One of the names of `Sale`.
local function sale(terms)
  if terms.halt then return terms.halt end
  if now >= terms.closes then return now >= terms.ends and 'date_passed' or 'sale_closed' end
  if terms.opens and now < terms.opens then return 'not_on_sale_yet' end
  return 'open'
end

-- In what follows, `cart` has the hold's earlier items by SKU, which count as taken.

local function in_cart(cart, sku)
  return cart[sku] and cart[sku].quantity or 0
end

local function used(sku, cart)
  return loaded(sku).sold + claimed(sku, ALL_HOLDERS) + in_cart(cart, sku)
end

-- What is left of counted stock.
local function units_left(sku, terms, cart)
  local left = terms.capacity - used(sku, cart)
  if terms.shared_capacity then
    local shared = terms.shared_capacity
    for _, member in ipairs(terms.pool) do shared = shared - used(member, cart) end
    left = math.min(left, shared)
  end
  return math.max(0, left)
end

local function seat_obstacle(item, terms, cart)
  local taken_here = {}
  for _, peer in ipairs(terms.peers) do
    for _, seat in ipairs(cart[peer] and cart[peer].seats or NONE) do taken_here[seat] = true end
  end

  local function is_taken(seat)
    for _, member in ipairs(terms.pool) do
      if stamped(call('HGET', prefix .. 'seats:' .. member, seat)) ~= UNSOLD then return true end
      if call('EXISTS', seat_key(member, seat)) == 1 then return true end
    end
    return taken_here[seat]
  end

  local unknown = {}
  local taken = {}
  for _, seat in ipairs(item.seats) do
    if call('HEXISTS', prefix .. 'seats:' .. item.sku_id, seat) == 0 then
      unknown[#unknown + 1] = seat
    elseif is_taken(seat) then
      taken[#taken + 1] = seat
    end
  end
  if #unknown > 0 then return { kind = 'unknown_seat', seats = unknown } end
  if #taken > 0 then return { kind = 'taken', seats = taken } end
end

-- How many more the holder may have under a limit over these SKUs.
local function allowance(limit, skus, holder, cart)
  for _, sku in ipairs(skus) do
    local bought = stamped(call('HGET', prefix .. 'bought:' .. sku, holder))
    limit = limit - bought - claimed(sku, holder) - in_cart(cart, sku)
  end
  return math.max(0, limit)
end

local function limit_obstacle(item, terms, holder, cart)
  local limit = terms.limit or request.default_limit
  if limit > 0 then
    local left = allowance(limit, { item.sku_id }, holder, cart)
    if item.quantity > left then return { kind = 'holder_limit', limit = limit, free = left } end
  end
  if terms.showing_limit then
    local left = allowance(terms.showing_limit, terms.showing, holder, cart)
    if item.quantity > left then
      return { kind = 'showing_limit', limit = terms.showing_limit, free = left }
    end
  end
end

local function obstacle(item, holder, cart)
  local terms = read_terms(item.sku_id)
  local state = sale(terms)
  if state ~= 'open' then return { kind = state, opens = terms.opens, closes = terms.closes } end

  if item.seats then
    local found = seat_obstacle(item, terms, cart)
    if found then return found end
  elseif not terms.seated then
    local left = units_left(item.sku_id, terms, cart)
    if item.quantity > left then return { kind = 'taken', free = left } end
  end

  local found = limit_obstacle(item, terms, holder, cart)
  if found then return found end
  if terms.seated and not item.seats then return { kind = 'choose_seats' } end
end

local function obstacles(hold)
  local all = {}
  local cart = {}
  for _, item in ipairs(hold.items) do
    local found = obstacle(item, hold.holder, cart)
    if found then
      found.sku_id = item.sku_id
      all[#all + 1] = found
    end
    cart[item.sku_id] = item
  end
  return all
end

local function drop_lapsed_of(skus)
  for _, sku in ipairs(skus) do
    if not drop_lapsed(sku) then return false end
  end
  return true
end

-- Returns why the holder cannot have the items, as a list that may be empty. If that cannot be
-- said yet, it returns nil and the script's reply.
local function judge(hold)
  local missing = {}
  for _, item in ipairs(hold.items) do
    if not read_terms(item.sku_id) then missing[#missing + 1] = item.sku_id end
  end
  if #missing > 0 then return nil, not_loaded(missing) end

  -- Lapsed claims can only make a count look too small, so they matter only when one does.
  local found = obstacles(hold)
  local could_drop = may_drop
  for _, shortage in ipairs(found) do
    local terms = read_terms(shortage.sku_id)
    if shortage.free and not (drop_lapsed_of(terms.pool) and drop_lapsed_of(terms.mates)) then
      return nil, AGAIN
    end
  end
  if may_drop < could_drop then return obstacles(hold) end
  return found
end

