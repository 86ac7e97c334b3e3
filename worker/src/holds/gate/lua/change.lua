-- Releases or extends a hold.
if not is_recovered() then return NOT_RECOVERED end
local hold = read_hold(request.id)
if not hold then return answer('missing') end

-- Hashes are compared, so that the time it takes says nothing about the token.
if request.token and redis.sha1hex(request.token) ~= redis.sha1hex(hold.token) then
  return answer('wrong_token')
end

expire_if_lapsed(hold)
if hold.state ~= 'held' or hold.pin then return answer({ hold = hold }) end

if request.action == 'release' then
  hold.state = 'released'
  unclaim(hold)
  journal(hold, 'released', now, request.note)
else
  local deadline = math.min(now + request.life_ms, hold.created + request.cap_ms)
  if deadline > hold.deadline then
    hold.deadline = deadline
    claim(hold, deadline)
    journal(hold, 'extended', now, request.note)
  end
end
return answer({ hold = hold })
