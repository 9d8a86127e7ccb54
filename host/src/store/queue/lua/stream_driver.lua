-- The same operations on a stream, whose consumer group stands for `ready` and `processing`.
--
-- Ownership is in each consumer's hash, as for lists, so all workers read as one consumer. A stream has no front, so
-- entries that are put back wait in the list `ready`, which is taken first.
-- `meta.delivered` counts the entries still in the stream that the group has read.

local function stream_driver()
  local GROUP, TRIMS_PER_CALL = 'jobcell', 5000
  local driver = { put_back = list.put_back, adopt = function() end }

  -- Our group, and whether others read the stream too.
  local function groups()
    local ours, all = nil, exists.stream and call('XINFO', 'GROUPS', key.stream) or {}
    for i, flat in ipairs(all) do
      all[i] = as_map(flat)
      if all[i].name == GROUP then ours = all[i] end
    end
    return ours, all
  end

  function driver.entry_of(message)
    return as_map(message[2]).entry or cjson.encode(message[2])
  end

  local function id_parts(id)
    local time, sequence = string.match(id, '(%d+)-(%d+)')
    return tonumber(time), tonumber(sequence), time
  end

  -- The oldest id that any group still needs.
  local function oldest_needed(all)
    local oldest, oldest_time, oldest_sequence
    for _, group in ipairs(all) do
      local pending = group.pending > 0 and call('XPENDING', key.stream, group.name, '-', '+', 1)[1][1]
      local time, sequence, digits = id_parts(pending or group['last-delivered-id'])
      if not pending then sequence = sequence + 1 end
      if not oldest or time < oldest_time or (time == oldest_time and sequence < oldest_sequence) then
        oldest, oldest_time, oldest_sequence = digits .. '-' .. whole(sequence), time, sequence
      end
    end
    return oldest
  end

  function driver.append(entries)
    for _, entry in ipairs(entries) do call('XADD', key.stream, '*', 'entry', entry) end
    exists.stream = exists.stream or #entries > 0
  end

  -- Also returns the id of each entry that came from the stream, by its index.
  function driver.take(most)
    local entries, ids = list.pop_oldest(key.ready, most), {}
    local first = #entries
    if not groups() then
      call('XGROUP', 'CREATE', key.stream, GROUP, 0, 'MKSTREAM')
      exists.stream = true
      count('delivered', -(tonumber(meta.delivered) or 0))
    end
    gather(most - first, function()
      local read = call('XREADGROUP', 'GROUP', GROUP, GROUP, 'COUNT', 1, 'STREAMS', key.stream, '>')
      if not read then return end
      local message, slot = read[1][2][1], #entries + 1
      entries[slot], ids[slot] = driver.entry_of(message), message[1]
      return entries[slot]
    end)
    count('delivered', #entries - first)
    -- With nothing unread the count is known, whatever a producer's own trimming has done to it.
    if #entries < most and budget.bytes > 0 then
      count('delivered', call('XLEN', key.stream) - (tonumber(meta.delivered) or 0))
    end
    return entries, ids
  end

  function driver.remove(_, ids)
    if not groups() then return end
    for first = 1, #ids, 2000 do call('XACK', key.stream, GROUP, unpack(ids, first, math.min(first + 1999, #ids))) end
    local _, all = groups()
    local oldest, before = oldest_needed(all), call('XLEN', key.stream)
    if call('XTRIM', key.stream, 'MINID', '~', oldest, 'LIMIT', TRIMS_PER_CALL) < TRIMS_PER_CALL / 2 then
      call('XTRIM', key.stream, 'MINID', oldest)
    end
    -- Otherwise one long job would keep every later entry in memory.
    if #all == 1 and all[1].pending > 0 then call_with_all('XDEL', key.stream, ids) end
    count('delivered', call('XLEN', key.stream) - before)
  end

  -- The id that unread entries come after.
  function driver.cursor()
    local ours = groups()
    return ours and ours['last-delivered-id'] or '0-0'
  end

  function driver.ready_count()
    local unread = call('XLEN', key.stream) - (groups() and tonumber(meta.delivered) or 0)
    return list.ready_count() + math.max(0, unread)
  end

  function driver.processing_count()
    return tonumber(meta.owned) or 0
  end

  return driver
end

local driver = meta.driver == 'stream' and stream_driver() or list
