-- Opens the gate after a recovery, unless Redis was emptied again and took the marker with it.
if call('DEL', request.marker) == 0 then return answer('emptied_again') end
call('MSET', prefix .. 'holds:epoch', epoch, prefix .. 'holds:opening', request.marker)
return answer('opened')
