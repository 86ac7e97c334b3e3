-- Keeps a hold's items while its payment is settled, taking them again if it has lapsed.
if not is_recovered() then return NOT_RECOVERED end
local hold = read_hold(request.stored.id) or request.stored
if hold.pin then return answer('busy') end

expire_if_lapsed(hold)
local latest = { revision = hold.revision }

if hold.state == 'expired' then
  local found, undecided = judge(hold)
  if not found then return undecided end
  if #found > 0 then return answer({ lost = latest }) end
elseif hold.state ~= 'held' then
  return answer({ lost = latest })
end

-- The claims outlast the pin's term, because only PostgreSQL knows whether the attempt sold them.
hold.pin = { attempt = request.attempt, ends = now + request.life_ms }
claim(hold, NEVER)
save(hold)
return answer({ pinned = latest })
