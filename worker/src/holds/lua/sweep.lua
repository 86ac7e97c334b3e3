-- Records up to ARGV[3] expiries. Returns how many, and the holds whose pin has been abandoned.
if not recovered() then return { 'not_recovered', '' } end
local expired, abandoned = 0, {}
for _, id in ipairs(call('ZRANGEBYSCORE', DEADLINES, '-inf', now, 'LIMIT', 0, ARGV[3])) do
  local hold = read(id)
  if hold and hold.pin then
    -- Filed again for later, so that pins which cannot be settled yet do not hide the holds behind them.
    call('ZADD', DEADLINES, now + 1000, id)
    abandoned[#abandoned + 1] = cjson.encode(hold)
  elseif hold and hold.state == 'held' then
    expire_if_lapsed(hold)
    expired = expired + 1
  else
    call('ZREM', DEADLINES, id)
  end
end
return { 'ok', '[' .. expired .. ',[' .. table.concat(abandoned, ',') .. ']]' }
