-- Quiote's layout: entries move from the list `ready` to the list `processing`.
-- Every array of entries here is oldest first.

local list = { cursor = function() end }

function list.append(entries)
  call_with_all('LPUSH', key.ready, entries)
end

function list.put_back(entries)
  call_with_all('RPUSH', key.ready, reversed(entries))
end

-- Marks entries that come from a lane as being processed.
function list.adopt(entries)
  call_with_all('LPUSH', key.processing, entries)
end

function list.take(most)
  local ready, processing = key.ready, key.processing
  return gather(most, function() return call('RPOPLPUSH', ready, processing) end), {}
end

function list.pop_oldest(name, most)
  return gather(most, function() return call('RPOP', name) end)
end

-- Rewrites up to `size` entries at one end of `processing` without those in `doomed`, a count by entry.
local function cut_end(doomed, size, at_head)
  local pop, kept = at_head and 'LPOP' or 'RPOP', {}
  -- The size of what PHP workers have is not known.
  local largest = call('LLEN', key.processing) == tonumber(meta.owned) and LARGE_BYTES or math.huge
  for _, entry in ipairs(gather_in_runs(size, largest, function(_, count) return call(pop, key.processing, count) end)) do
    local twins = doomed[entry]
    if twins then
      doomed[entry] = twins > 1 and twins - 1 or nil
    else
      kept[#kept + 1] = entry
    end
  end
  call_with_all(at_head and 'LPUSH' or 'RPUSH', key.processing, reversed(kept))
end

-- LREM scans the list once per entry. A delivery lies close together, so cutting it out at once is far cheaper.
function list.remove(entries)
  local doomed, from_head = {}, true
  for i = 1, #entries do doomed[entries[i]] = (doomed[entries[i]] or 0) + 1 end
  if #entries > 4 then
    local oldest, newest = call('LPOS', key.processing, entries[1]), call('LPOS', key.processing, entries[#entries])
    local to_oldest, to_newest = (oldest or 0) + 1, call('LLEN', key.processing) - (newest or 0)
    local size = math.min(to_oldest, to_newest)
    from_head = to_oldest <= to_newest
    -- A cut reads all the entries in its way, which for a large one costs more than the scans.
    if size <= 8 * #entries and (tonumber(meta.owned_large) or 0) <= 0 then cut_end(doomed, size, from_head) end
  end
  -- The nearest go first, which shortens the scan for the rest.
  for _, entry in ipairs(next(doomed) and (from_head and reversed(entries) or entries) or {}) do
    if doomed[entry] then call('LREM', key.processing, (from_head and 1 or -1) * doomed[entry], entry) end
    doomed[entry] = nil
  end
end

-- Removes the `size` oldest entries, if they run from `first` to `last`.
function list.remove_oldest(size, first, last)
  if call('LINDEX', key.processing, -1) ~= first or call('LINDEX', key.processing, -size) ~= last then return false end
  return call('LTRIM', key.processing, 0, -size - 1)
end

function list.ready_count()
  return call('LLEN', key.ready)
end

function list.processing_count()
  return call('LLEN', key.processing)
end
