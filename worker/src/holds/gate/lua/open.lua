-- Opens the gate after a recovery, unless Redis was emptied again and took the marker with it.
if call('DEL', request.marker) == 0 then return answer('emptied_again') end
call('SET', prefix .. 'holds:epoch', epoch)
return answer('opened')
