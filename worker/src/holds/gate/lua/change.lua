-- Changes a live hold.
if not is_recovered() then return NOT_RECOVERED end
local hold = read_hold(request.id)
if not hold then return answer('missing') end

-- Hashes are compared, so that the time it takes says nothing about the token.
if request.token and redis.sha1hex(request.token) ~= redis.sha1hex(hold.token) then
  return answer('wrong_token')
end

expire_if_lapsed(hold)
if hold.state ~= 'held' or hold.pin then return answer({ hold = hold }) end

if request.action == 'await_deposit' then
  for _, item in ipairs(hold.items) do
    if not read_terms(item.sku_id) then return not_loaded({ item.sku_id }) end
  end
end

hold.origin = request.origin

-- Each action returns why it is refused, or nothing.
local actions = {}

function actions.release()
  hold.state = 'released'
  unclaim(hold)
  journal(hold, 'released', now, request.note)
end

function actions.extend()
  local deadline = math.min(now + request.life_ms, hold.created + request.cap_ms)
  if deadline <= hold.deadline or hold.awaits_deposit then return end
  hold.deadline = deadline
  claim(hold, deadline)
  journal(hold, 'extended', now, request.note)
end

local function has_these_adjustments()
  local own = hold.adjustments or NONE
  for index, wanted in ipairs(request.adjustments) do
    local line = own[index] or NONE
    if line.label ~= wanted.label or line.amount ~= wanted.amount then return false end
  end
  return #own == #request.adjustments
end

function actions.adjust()
  if has_these_adjustments() then return end
  -- The buyer has been told how much to send.
  if hold.awaits_deposit then return 'awaiting_deposit' end
  hold.adjustments = request.adjustments[1] and request.adjustments
  if total(hold) < 0 then return 'negative_total' end
  journal(hold, 'adjusted', now, request.note)
end

function actions.await_deposit()
  if hold.awaits_deposit and hold.deadline == request.deadline then return end
  -- The cap counts from the first call, so that calling again cannot keep a hold for ever.
  local since = hold.awaits_deposit or now
  local latest = since + request.cap_ms
  for _, item in ipairs(hold.items) do
    latest = math.min(latest, read_terms(item.sku_id).too_late)
  end
  if request.deadline <= now or request.deadline > latest then
    return { bad_deadline = { latest = latest } }
  end
  if not hold.awaits_deposit and request.limit > 0 then
    local waiting = call('ZCOUNT', prefix .. 'deposits:' .. hold.holder, now + 1, '+inf')
    if waiting >= request.limit then return 'too_many_deposits' end
  end
  hold.awaits_deposit = since
  hold.deadline = request.deadline
  claim(hold, hold.deadline)
  journal(hold, 'awaiting_deposit', now, request.note)
end

local function when(timed)
  return timed.date and { date = timed.date, start = timed.start, valid_until = timed.valid_until }
end

-- Gives the items of these SKUs the times that their terms now have.
function actions.move()
  local moves = {}
  for _, item in ipairs(hold.items) do
    local json = request.sku_ids[item.sku_id] and call('HGET', prefix .. 'stock:' .. item.sku_id, 'terms')
    local terms = json and cjson.decode(json) or item
    if item.date ~= terms.date or item.start ~= terms.start or item.valid_until ~= terms.valid_until then
      moves[#moves + 1] = { sku_id = item.sku_id, from = when(item), to = when(terms) }
      item.date = terms.date
      item.start = terms.start
      item.valid_until = terms.valid_until
    end
  end
  if #moves == 0 then return end
  hold.moves = moves
  journal(hold, 'moved', now, request.note)
end

return answer(actions[request.action]() or { hold = hold })
