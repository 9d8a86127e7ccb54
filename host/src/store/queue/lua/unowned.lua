-- Of some entries that were in `processing` and that no consumer owned when the caller read them, finds those that still are so.
--
-- entries    blobs
-- consumers  [{ id, key, sequence }, …]: each that the caller knows of, and its last exchange before the caller read it
-- return     whether to move them to the front of `ready`
--
-- Returns nil if a consumer has started that the caller does not know of, and otherwise the entries' indexes, from 0.

if #request.consumers ~= call('ZCARD', key.leases) then return nil end
local is_owned = {}
for _, consumer in ipairs(request.consumers) do
  if not call('ZSCORE', key.leases, consumer.id) then return nil end
  -- A large entry is told by its size alone, which errs on the side of leaving it.
  deliveries.each(KEYS[consumer.key], consumer.sequence + 1, 0, function(_, _, stored) is_owned[stored] = true end)
end

if request['return'] then write_even_if_full() end
local unowned, indexes = {}, {}
for index, blob in ipairs(request.entries) do
  local entry = ARGV[blob]
  if not (is_owned[entry] or is_owned[#entry]) and call('LPOS', key.processing, entry, 'RANK', -1) then
    if request['return'] then call('LREM', key.processing, -1, entry) end
    unowned[#unowned + 1], indexes[#indexes + 1] = entry, index - 1
  end
end
if request['return'] then list.put_back(unowned) end
return indexes
