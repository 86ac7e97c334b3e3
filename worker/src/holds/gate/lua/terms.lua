-- Writes the terms on which some SKUs are sold, unless Redis has later ones.
local repaired = 0
for _, sku in ipairs(request) do
  local stock = prefix .. 'stock:' .. sku.sku_id
  local json, written_at = unpack(call('HMGET', stock, 'terms', 'terms_version'))
  if tonumber(sku.version) >= (tonumber(written_at) or 0) then
    call('HSET', stock, 'terms', sku.terms, 'terms_version', sku.version)
    if written_at == sku.version and json ~= sku.terms then repaired = repaired + 1 end
  end
end
return answer(repaired)
