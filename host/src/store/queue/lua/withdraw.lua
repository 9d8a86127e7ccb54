-- Takes a job from where peek.lua saw it, and ends it as cancelled.
--
-- source, position  where it was
-- entry             a blob
-- ending            as settle.lua takes it
-- consumer, owned   for a job that is reserved
--
-- Returns 0 if it is no longer there.

local entry, position, ending = ARGV[request.entry], request.position, request.ending

local function from_list(name)
  -- LREM scans, so it starts from the nearer end.
  return call('LREM', name, tonumber(position) * 2 < call('LLEN', name) and 1 or -1, entry) == 1
end

local take = {
  ready = function() return from_list(key.ready) end,
  set_aside = function() return from_list(key.set_aside) end,
  delayed = function() return call('ZREM', key.delayed, entry) == 1 end,
  held = function() return lanes.remove(position, entry) end,
  stream = function()
    local is_unread = call('XRANGE', key.stream, '(' .. driver.cursor(), position, 'COUNT', 1)[1]
    return is_unread and call('XDEL', key.stream, position) == 1
  end,
  owned = function()
    local sequence, slot = string.match(position, '(%d+):(%d+)')
    if not reservations.finish(tonumber(sequence), tonumber(slot)) then return false end
    local withdrawn = deliveries.withdrawn(reservations.owned)
    withdrawn[position] = ending.uid
    return deliveries.set_withdrawn(reservations.owned, withdrawn)
  end,
}

write_even_if_full()
if not take[request.source]() then return 0 end
count('removals', 1)
for _, charge in ipairs(ending.charges or {}) do storage.add(charge) end
endings.cancel(ending)
notes.forget({ ending.uid })
if exists.crashes then call('HDEL', key.crashes, redis.sha1hex(entry)) end
commit()
return 1
