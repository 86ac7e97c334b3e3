-- KEYS: the lock, and the set that lists locks. ARGV: action, name, owner, lease in ms, progress, waiting.
-- Returns the owner afterwards, or '' if there is none.
local action, name, owner = ARGV[1], ARGV[2], ARGV[3]
local current = redis.call('HGET', KEYS[1], 'owner')

if action == 'take' and not current then
  local time = redis.call('TIME')
  redis.call('HSET', KEYS[1], 'owner', owner, 'since', time[1], 'waiting', ARGV[6])
  redis.call('SADD', KEYS[2], name)
  current = owner
end

if action == 'forget' then
  if not current then redis.call('SREM', KEYS[2], name) end
elseif action == 'break' or (action == 'release' and current == owner) then
  redis.call('DEL', KEYS[1])
  redis.call('SREM', KEYS[2], name)
elseif current == owner then
  redis.call('HSET', KEYS[1], 'progress', ARGV[5])
  redis.call('PEXPIRE', KEYS[1], ARGV[4])
end
return current or ''
