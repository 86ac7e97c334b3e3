-- Ends an attempt that sold nothing. Another attempt's pin is left alone.
local hold = read_hold(request.id)
if hold and hold.pin and hold.pin.attempt == request.attempt then
  hold.pin = nil
  if hold.state == 'held' then
    claim(hold, hold.deadline)
  else
    unclaim(hold)
  end
  save(hold)
end
return answer('done')
