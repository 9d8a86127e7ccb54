-- Keeps a full Redis draining, and from growing.
--
-- set_aside  entries whose writes did not fit, until there is room again
--
-- What jobs write while Redis is full goes on an overdraft, which is a storage account with no name. It is paid back as
-- results expire, checkpoints go, and jobs free more than they write.

local room = { is_full = false }
do
  local OVERDRAFT, OVERDRAFT_BYTES = '', 1048576
  -- A held job takes more of Redis than a ready one.
  local MOST_HELD_WHILE_FULL = 20000
  -- Otherwise a Redis that hovers at its limit would have the same jobs run over and over.
  local ROOM_MUST_LAST, RELEASES_PER_CALL = 1000, 250
  -- While it is full, each job that is let back counts for this much for a moment, so that few write at once.
  local RELEASES_WHILE_FULL, BYTES_PER_RELEASE = 16, 4096
  local arrivals = {}

  -- Must be the script's first write, since only that one is refused. After it, the script may write in any case.
  function room.check()
    local answer = redis.pcall('HSETNX', key.meta, 'format', FORMAT)
    room.is_full = type(answer) == 'table' and string.find(answer.err, 'OOM', 1, true) ~= nil
    write_even_if_full()
    if room.is_full then
      meta.full_at, meta.held_when_filled = now, meta.held_when_filled or meta.held or 0
      call('HSET', key.meta, 'full_at', whole(now), 'held_when_filled', meta.held_when_filled)
    elseif meta.held_when_filled then
      call('HDEL', key.meta, 'held_when_filled')
      call('HDEL', key.stored, OVERDRAFT)
    end
  end

  function room.is_too_full_to_hold()
    return room.is_full and (tonumber(meta.held) or 0) - meta.held_when_filled >= MOST_HELD_WHILE_FULL
  end

  -- Returns whether `bytes` more may be written. `kind` and `at` are as in a charge.
  function room.take(bytes, kind, at)
    if not room.is_full then return true end
    if bytes > 0 and storage.used(OVERDRAFT) >= OVERDRAFT_BYTES then return false end
    storage.add({ handler = OVERDRAFT, kind = kind, bytes = bytes, at = at or 0 })
    return true
  end

  function room.set_aside(entry)
    arrivals[#arrivals + 1] = entry
  end

  -- Moves some entries back to `ready`. Returns when to call it next, if that would move more.
  function room.release()
    if not exists.set_aside then return end
    local most, release_at = RELEASES_PER_CALL, (tonumber(meta.full_at) or 0) + ROOM_MUST_LAST
    if room.is_full then
      -- They may be what fills it.
      if driver.ready_count() > 0 or storage.used(OVERDRAFT) >= OVERDRAFT_BYTES / 2 then return end
      most = RELEASES_WHILE_FULL
      room.take(most * BYTES_PER_RELEASE, 'results', now)
    elseif release_at > now then
      return release_at
    end
    driver.append(list.pop_oldest(key.set_aside, most))
    return now
  end

  on_commit(function()
    call_with_all('LPUSH', key.set_aside, arrivals)
    arrivals = {}
  end)
end
