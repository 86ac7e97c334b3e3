-- Records expiries, and finds the holds whose pin has been abandoned.
if not is_recovered() then return NOT_RECOVERED end
local reply = { expired = 0 }

for _, id in ipairs(call('ZRANGEBYSCORE', DEADLINES, '-inf', now, 'LIMIT', 0, request.most)) do
  local hold = read_hold(id)
  if hold and hold.pin then
    -- Filed again for later, so that pins which cannot be settled yet hide no hold behind them.
    call('ZADD', DEADLINES, now + 1000, id)
    reply.abandoned = reply.abandoned or {}
    table.insert(reply.abandoned, hold)
  elseif hold and hold.state == 'held' then
    expire_if_lapsed(hold)
    reply.expired = reply.expired + 1
  else
    call('ZREM', DEADLINES, id)
  end
end
return answer(reply)
