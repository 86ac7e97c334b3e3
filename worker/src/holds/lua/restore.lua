-- Brings holds into line with their rows in PostgreSQL (ARGV[3]), unless Redis knows something newer.
-- Returns how many it changed.
local changed = 0
for _, row in ipairs(cjson.decode(ARGV[3])) do
  local hold = read(row.id)
  local sold = row.state == 'confirmed' and hold and hold.state ~= 'confirmed'
  if not hold or row.revision > hold.revision or sold then
    if row.state == 'held' and row.deadline > now then claim(row, row.deadline) else unclaim(row) end
    if row.key then call('SET', prefix .. 'idempotency:' .. row.key, row.id, 'NX', 'EX', 86400) end
    save(row)
    changed = changed + 1
  elseif hold.state == 'held' and not hold.pin then
    -- Any one key may have been evicted.
    local whole = call('ZSCORE', DEADLINES, hold.id)
    for _, item in ipairs(hold.deadline > now and hold.items or NONE) do
      whole = whole and call('ZSCORE', prefix .. 'claims:' .. item.sku_id, claim_name(hold, item))
      for _, seat in ipairs(item.seats or NONE) do
        whole = whole and call('EXISTS', seat_key(item.sku_id, seat)) == 1
      end
    end
    if not whole then
      claim(hold, hold.deadline)
      save(hold)
      changed = changed + 1
    end
  end
end
return { 'ok', tostring(changed) }
