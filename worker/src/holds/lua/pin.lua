-- Keeps a hold's items while its payment is settled, taking them again if it has lapsed.
-- ARGV: id, the attempt, the pin's life in ms, the hold as last seen (in case Redis has let it go), the default limit,
-- today's date.
if not recovered() then return { 'not_recovered', '' } end
local hold = read(ARGV[3]) or cjson.decode(ARGV[6])
if hold.pin then return { 'busy', '' } end

expire_if_lapsed(hold)
if hold.state == 'expired' then
  for _, item in ipairs(hold.items) do
    local found, stock = obstacle(item, hold.holder, tonumber(ARGV[7]))
    if found and found.code == 'not_loaded' then return { 'obstacles', cjson.encode({ found }) } end
    if found or stock[7] < ARGV[8] then return { 'ok', cjson.encode(hold) } end
  end
elseif hold.state ~= 'held' then
  return { 'ok', cjson.encode(hold) }
end
hold.pin = { attempt = ARGV[4], ends = now + ARGV[5] }
claim(hold, NEVER)
return { 'ok', save(hold) }
