-- Finds, in one stretch of `processing`, the entries that no jobcell worker owns, and may return them to `ready`.
--
-- consumers    [{ id, key }, …]: each consumer that the caller knows of
-- skip    how many entries at the head of `processing` the caller has already seen
-- return  whether to move them
--
-- Returns nil if a consumer has started that the caller does not know of, and otherwise { next skip or -1, entries }.

local ENTRIES_PER_CALL = 1000

if #request.consumers ~= call('ZCARD', key.leases) then return nil end
local is_owned = {}
for _, consumer in ipairs(request.consumers) do
  if not call('ZSCORE', key.leases, consumer.id) then return nil end
  deliveries.each_entry(KEYS[consumer.key], function(entry) is_owned[entry] = true end, math.huge)
end

local stretch = gather(ENTRIES_PER_CALL, function(offset, asked)
  return call('LRANGE', key.processing, request.skip + offset, request.skip + offset + asked - 1)
end)
local unowned = {}
for _, entry in ipairs(reversed(stretch)) do
  if not is_owned[entry] then unowned[#unowned + 1] = entry end
end

local seen = request.skip + #stretch
if request['return'] then
  write_even_if_full()
  list.put_back(unowned)
  list.remove(unowned)
  seen = seen - #unowned
end
return { seen < list.processing_count() and seen or -1, unowned }
