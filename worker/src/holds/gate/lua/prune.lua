-- Removes some of the seats or holders that the latest whole load did not write, since PostgreSQL
-- no longer has them. Returns the cursor of the next part, which is 0 after the last.
local key = prefix .. request.hash .. ':' .. request.sku_id
if call('HLEN', key) <= request.expected then return answer('0') end

local loaded_at = tonumber(call('HGET', prefix .. 'stock:' .. request.sku_id, 'loaded')) or 0
local cursor, fields = unpack(call('HSCAN', key, request.cursor, 'COUNT', 500))
for index = 1, #fields, 2 do
  local _, written_at = stamped(fields[index + 1])
  if written_at < loaded_at then call('HDEL', key, fields[index]) end
end
return answer(cursor)
