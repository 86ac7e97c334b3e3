-- Takes several holds, one after another. Each gets all of its items or none.
local is_open = is_recovered()
-- PostgreSQL is down, or nobody stores the journal. Holds that exist can still be changed.
local is_journal_full = call('XLEN', JOURNAL) >= 1000000
-- Redis would print the number anew for each command.
local now_as_text = string.format('%d', now)

local function take(hold, life_ms)
  if not is_open then return NOT_RECOVERED end
  local replay_key = hold.key and prefix .. 'idempotency:' .. hold.key
  if replay_key then
    local earlier = call('GET', replay_key)
    if earlier then return answer({ replay = earlier }) end
  end
  if is_journal_full then return answer('journal_full') end

  local found, undecided = judge(hold)
  if not found then return undecided end
  if #found > 0 then return answer({ refused = found }) end

  for _, item in ipairs(hold.items) do
    local terms = read_terms(item.sku_id)
    item.unit_price = terms.price
    item.date = terms.date
    item.start = terms.start
    item.valid_until = terms.valid_until
  end
  if hold.adjustments and total(hold) < 0 then return answer('negative_total') end

  hold.created = now
  hold.deadline = now + life_ms
  claim(hold, string.format('%d', hold.deadline))
  if replay_key then call('SET', replay_key, hold.id, 'EX', IDEMPOTENCY_SECS) end

  -- This is the busiest script, so the hold is not encoded a second time.
  return '{"answer":{"held":' .. journal(hold, 'created', now_as_text) .. '}}'
end

local replies = {}
for index, wanted in ipairs(request.takes) do
  replies[index] = take(wanted.hold, wanted.life_ms)
end
return '[' .. table.concat(replies, ',') .. ']'
