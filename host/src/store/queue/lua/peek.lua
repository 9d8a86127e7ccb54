-- Reads a stretch of the entries in one place, those that will run first at the start.
--
-- place        ready, processing, delayed or held
-- skip, most   the stretch, which large entries make shorter
-- after, consumers  what the stream driver needs to find the stretch
--
-- Returns { { { entry, due time or lane }, … }, the next `after` }.

driver.peeked_to = request.after
local due_times = {}
local readers = {
  ready = driver.peek_ready,
  processing = driver.peek_processing,
  delayed = function(offset, asked)
    local entries, flat = {}, call('ZRANGE', key.delayed, offset, offset + asked - 1, 'WITHSCORES')
    for i = 1, #flat, 2 do entries[#entries + 1], due_times[flat[i]] = flat[i], flat[i + 1] end
    return entries
  end,
  -- Those that wait for room in Redis come last, and are shown as a lane.
  held = function(offset, asked)
    local members = call('ZRANGE', key.held, offset, offset + asked - 1)
    local skip = math.max(offset - call('ZCARD', key.held), 0)
    for _, entry in ipairs(#members < asked and list.oldest_of(key.set_aside)(skip, asked - #members) or {}) do
      members[#members + 1] = lanes.member('room\0', 0, entry)
    end
    return members
  end,
}

local stretch = gather(request.most, function(offset, asked) return readers[request.place](request.skip + offset, asked) end)
for i, found in ipairs(stretch) do
  if request.place == 'held' then
    local lane = string.sub(found, 1, string.find(found, '\0', string.find(found, '\0', 1, true) + 1, true) - 1)
    stretch[i] = { lanes.entry_of(lane, found), lane }
  else
    stretch[i] = { found, due_times[found] or '' }
  end
end
return { stretch, driver.peeked_to or false }
