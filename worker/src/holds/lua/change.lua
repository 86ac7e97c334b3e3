-- Releases or extends. ARGV: id, the token ('' for an operator), a note, the new life in ms (0 releases), the cap in ms.
if not recovered() then return { 'not_recovered', '' } end
local hold = read(ARGV[3])
if not hold then return { 'missing', '' } end
if ARGV[4] ~= '' and redis.sha1hex(ARGV[4]) ~= redis.sha1hex(hold.token) then return { 'wrong_token', '' } end

expire_if_lapsed(hold)
if hold.state == 'held' and not hold.pin then
  local deadline = math.min(now + ARGV[6], hold.created + ARGV[7])
  if ARGV[6] == '0' then
    hold.state = 'released'
    unclaim(hold)
    journal(hold, 'released', now, ARGV[5])
  elseif deadline > hold.deadline then
    hold.deadline = deadline
    claim(hold, deadline)
    journal(hold, 'extended', now, ARGV[5])
  end
end
return { 'ok', cjson.encode(hold) }
