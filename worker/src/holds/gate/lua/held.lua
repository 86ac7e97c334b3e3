-- How much of each SKU live holds have. A SKU that nobody has claimed is left out.
if not is_recovered() then return NOT_RECOVERED end
local held = {}
for _, sku in ipairs(request.sku_ids) do
  if call('EXISTS', prefix .. 'claimed:' .. sku) == 1 then
    if not drop_lapsed(sku) then return AGAIN end
    held[sku] = claimed(sku, ALL_HOLDERS)
  end
end
return answer(held)
