-- Hands the pin of an attempt that failed to the sweeper at once. The claims stay until then, since
-- the attempt may have committed.
local hold = read_hold(request.id)
if hold and hold.pin and hold.pin.attempt == request.attempt then
  hold.pin.ends = 0
  save(hold)
end
return answer('done')
