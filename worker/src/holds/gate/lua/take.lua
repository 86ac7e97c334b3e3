-- Takes all of a hold's items or none.
if not is_recovered() then return NOT_RECOVERED end
local hold = request.hold

local replay_key = hold.key and prefix .. 'idempotency:' .. hold.key
if replay_key then
  local earlier = call('GET', replay_key)
  if earlier then return answer({ replay = earlier }) end
end

-- PostgreSQL is down, or nobody stores the journal. Holds that exist can still be changed.
if call('XLEN', JOURNAL) >= 1000000 then return answer('journal_full') end

local missing = {}
local obstacles = {}
for _, item in ipairs(hold.items) do
  local stock = read_stock(item.sku_id)
  if stock then
    obstacles[#obstacles + 1] = obstacle(item, stock, hold.holder, request.rules)
    item.unit_price = stock.price
  else
    missing[#missing + 1] = item.sku_id
  end
end
if #missing > 0 then return not_loaded(missing) end
if #obstacles > 0 then return answer({ refused = obstacles }) end

hold.created = now
hold.deadline = now + request.life_ms
claim(hold, hold.deadline)
if replay_key then call('SET', replay_key, hold.id, 'EX', IDEMPOTENCY_SECS) end

-- This is the busiest script, so the hold is not encoded a second time.
return '{"answer":{"held":' .. journal(hold, 'created', now) .. '}}'
