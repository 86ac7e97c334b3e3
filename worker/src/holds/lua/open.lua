-- Opens the gate after a recovery, unless Redis was emptied again meanwhile and took the marker (ARGV[3]) with it.
if call('DEL', ARGV[3]) == 0 then return { 'busy', '' } end
call('SET', prefix .. 'holds:epoch', epoch)
return { 'ok', '' }
