-- Takes, renews or ends a lock. Returns its owner, or '' if it has none.
local lock, listing = KEYS[1], KEYS[2]
local name = ARGV[1]
local request = cjson.decode(ARGV[2])

local owner = redis.call('HGET', lock, 'owner')

local function remove()
  redis.call('DEL', lock)
  redis.call('SREM', listing, name)
end

if request.action == 'take' and not owner then
  owner = request.owner
  local seconds = redis.call('TIME')[1]
  redis.call('HSET', lock, 'owner', owner, 'since', seconds, 'waiting', request.waiting)
  redis.call('SADD', listing, name)
end

if request.action == 'take' or request.action == 'renew' then
  if owner == request.owner then
    redis.call('HSET', lock, 'progress', request.progress)
    redis.call('PEXPIRE', lock, request.term_ms)
  end
elseif request.action == 'release' then
  if owner == request.owner then remove() end
elseif request.action == 'break' then
  remove()
elseif request.action == 'forget' then
  -- A lock that lapsed is still listed, unless somebody has taken it again since.
  if not owner then remove() end
end

return owner or ''
