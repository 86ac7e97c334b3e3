-- Takes all items or none. ARGV: the new hold, its life in ms, today's date, the default limit per holder.
if not recovered() then return { 'not_recovered', '' } end
local hold = cjson.decode(ARGV[3])
local replay_key = hold.key and prefix .. 'idempotency:' .. hold.key
if replay_key then
  local earlier = call('GET', replay_key)
  if earlier then return { 'replay', earlier } end
end

-- PostgreSQL is down or nobody stores the journal. Holds that are already taken can still be changed.
if call('XLEN', prefix .. 'holds:journal') >= 1000000 then return { 'journal_full', '' } end

local obstacles = {}
for _, item in ipairs(hold.items) do
  local found, stock = obstacle(item, hold.holder, tonumber(ARGV[6]))
  if found then
    obstacles[#obstacles + 1] = found
  elseif stock[7] < ARGV[5] then
    obstacles[#obstacles + 1] = { code = 'date_passed', sku_id = item.sku_id }
  else
    item.unit_price = tonumber(stock[2])
  end
end
if #obstacles > 0 then return { 'obstacles', cjson.encode(obstacles) } end

hold.created, hold.deadline = now, now + ARGV[4]
claim(hold, hold.deadline)
if replay_key then call('SET', replay_key, hold.id, 'EX', 86400) end
return { 'ok', journal(hold, 'created', now) }
