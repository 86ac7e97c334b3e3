-- Writes what sales or cancellations have changed, and ends the claims of the holds that were sold.
for _, count in ipairs(request.counts) do
  write_count(count)
end
for _, hold in ipairs(request.holds) do
  unclaim(hold)
  save(hold)
end
return answer('done')
