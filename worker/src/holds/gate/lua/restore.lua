-- Brings holds into line with their rows in PostgreSQL, unless Redis knows something newer.

local function row_wins(row, hold)
  if not hold or row.revision > hold.revision then return true end
  -- Release 0.1 stored no dates, and a migration has added them to the rows.
  if row.revision == hold.revision and row.items[1].date and not hold.items[1].date then return true end
  -- A sale is final, whatever Redis has gone on to do.
  return row.state == 'confirmed' and hold.state ~= 'confirmed'
end

-- Whether every key of a live hold is there. Any one of them may have been evicted.
local function is_whole(hold)
  if not call('ZSCORE', DEADLINES, hold.id) then return false end
  if hold.deadline <= now and not hold.pin then return true end
  for _, item in ipairs(hold.items) do
    local claims = prefix .. 'claims:' .. item.sku_id
    if not call('ZSCORE', claims, claim_name(hold, item)) then return false end
    for _, seat in ipairs(item.seats or NONE) do
      if call('EXISTS', seat_key(item.sku_id, seat)) == 0 then return false end
      if not call('ZSCORE', prefix .. 'changes:' .. item.sku_id, seat) then return false end
    end
  end
  return true
end

local changed = 0
for _, row in ipairs(request.rows) do
  local hold = read_hold(row.id)
  if row_wins(row, hold) then
    if row.state == 'held' and row.deadline > now then
      claim(row, row.deadline)
    else
      unclaim(row)
    end
    if row.key then
      call('SET', prefix .. 'idempotency:' .. row.key, row.id, 'NX', 'EX', IDEMPOTENCY_SECS)
    end
    save(row)
    changed = changed + 1
  elseif hold.state == 'held' and not is_whole(hold) then
    claim(hold, hold.pin and NEVER or hold.deadline)
    save(hold)
    changed = changed + 1
  end
end
return answer({ changed = changed })
