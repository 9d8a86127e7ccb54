-- Keeps a full Redis draining, and from growing.
--
-- set_aside  entries whose writes did not fit, until there is room again

local room = { is_full = false }
do
  -- What small writes may add while Redis is full, so that a job that frees about as much as it writes can end.
  local OVERDRAFT_BYTES = 1048576
  -- Otherwise a Redis that hovers at its limit would have the same jobs run over and over.
  local ROOM_MUST_LAST, RELEASES_PER_CALL = 1000, 250
  local arrivals = {}

  -- Must be the script's first write, since only that one is refused. After it, the script may write in any case.
  function room.check()
    local answer = redis.pcall('HSETNX', key.meta, 'format', FORMAT)
    room.is_full = type(answer) == 'table' and string.find(answer.err, 'OOM', 1, true) ~= nil
    write_even_if_full()
    if room.is_full then
      meta.full_at = now
      call('HSET', key.meta, 'full_at', whole(now))
    elseif meta.overdraft then
      call('HDEL', key.meta, 'overdraft')
    end
  end

  function room.take(bytes)
    if not room.is_full or bytes <= 0 then return true end
    if (tonumber(meta.overdraft) or 0) + bytes > OVERDRAFT_BYTES then return false end
    count('overdraft', bytes)
    return true
  end

  function room.set_aside(entry)
    arrivals[#arrivals + 1] = entry
  end

  -- Moves some entries back to `ready`. Returns when to call it next, if there is room and entries are left.
  function room.release()
    if room.is_full or not exists.set_aside then return end
    local release_at = (tonumber(meta.full_at) or 0) + ROOM_MUST_LAST
    if release_at > now then return release_at end
    local entries = gather(RELEASES_PER_CALL, list.oldest_of(key.set_aside))
    driver.append(entries)
    call('LTRIM', key.set_aside, 0, -#entries - 1)
    return now
  end

  on_commit(function()
    call_with_all('LPUSH', key.set_aside, arrivals)
    arrivals = {}
  end)
end
