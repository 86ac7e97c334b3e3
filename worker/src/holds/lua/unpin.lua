-- Ends an attempt that sold nothing. ARGV: id, the attempt.
local hold = read(ARGV[3])
if hold and hold.pin and hold.pin.attempt == ARGV[4] then
  hold.pin = nil
  if hold.state == 'held' then claim(hold, hold.deadline) else unclaim(hold) end
  save(hold)
end
return { 'ok', '' }
