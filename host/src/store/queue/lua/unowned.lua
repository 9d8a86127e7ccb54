-- Finds, in one stretch of `processing`, the entries that no jobcell worker owns, and may return them to `ready`.
--
-- runs    the hash of each run that the caller knows of, by run
-- skip    how many entries at the head of `processing` the caller has already seen
-- return  whether to move them
--
-- Returns nil if a run has started that the caller does not know of, and otherwise { next skip or -1, entries }.

local ENTRIES_PER_CALL = 1000

local is_owned = {}
for _, run in ipairs(call('ZRANGE', key.leases, 0, -1)) do
  if not request.runs[run] then return nil end
  for field, packed in pairs(as_map(call('HGETALL', KEYS[request.runs[run]]))) do
    for _, entry in ipairs(tonumber(field) and cmsgpack.unpack(packed).entries or {}) do is_owned[entry] = true end
  end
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
  driver.put_back(unowned)
  driver.remove(unowned)
  seen = seen - #unowned
end
return { seen < driver.processing_count() and seen or -1, unowned }
