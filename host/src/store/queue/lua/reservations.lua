-- Starts and ends the reservations of one consumer, in the hash that deliveries.lua describes.

local reservations = { owned = KEYS[request.owned] }
do
  local owned = reservations.owned
  local opened, removed, removed_ids, returning, spent_fields = {}, {}, {}, {}, {}

  function reservations.save(sequence, delivery)
    local entries, stored, large = delivery.entries, {}, 0
    for slot = 1, #entries do
      local entry = entries[slot]
      if #entry > LARGE_BYTES then
        call('HSET', owned, deliveries.place(sequence, slot), entry)
        entry, large = #entry, large + 1
      end
      stored[slot] = entry
    end
    delivery.entries = stored
    call('HSET', owned, whole(sequence), cmsgpack.pack(delivery))
    -- Only entries with uids of their own can show where a delivery begins and ends.
    local plain = driver == list and #stored > 8 and #delivery.origins == 0 and large == 0
    if plain and opens_with_uid(stored[1]) and opens_with_uid(stored[#stored]) then
      call('HSET', owned, whole(sequence) .. ':ends', cmsgpack.pack({ #stored, stored[1], stored[#stored] }))
    end
    count('owned', #stored)
    count('owned_large', large)
  end

  -- Acks a whole delivery without reading it, if it is still the oldest stretch of `processing`. Returns whether it did.
  function reservations.ack_whole(sequence, size)
    local ends = call('HGET', owned, whole(sequence) .. ':ends')
    ends = ends and cmsgpack.unpack(ends)
    if not (ends and ends[1] == size and list.remove_oldest(size, ends[2], ends[3])) then return false end
    call('HDEL', owned, whole(sequence), whole(sequence) .. ':ends')
    count('owned', -size)
    return true
  end

  function reservations.delivery(sequence)
    if opened[sequence] == nil then
      local packed = call('HGET', owned, whole(sequence))
      opened[sequence] = packed and cmsgpack.unpack(packed)
    end
    return opened[sequence]
  end

  -- The size of a slot's entry, or nothing if its reservation has ended.
  function reservations.size(sequence, slot)
    local delivery = reservations.delivery(sequence)
    local entry = delivery and delivery.entries[slot]
    return entry and (type(entry) == 'number' and entry or #entry)
  end

  -- Ends the reservation of one slot. Returns its entry and lane, or nothing if it has already ended.
  function reservations.finish(sequence, slot, unstarted)
    local delivery = reservations.delivery(sequence)
    local entry = delivery and delivery.entries[slot]
    if not entry then return end
    if type(entry) == 'number' then spent_fields[#spent_fields + 1] = deliveries.place(sequence, slot) end
    entry = deliveries.entry(owned, sequence, slot, entry)
    delivery.entries[slot] = false
    removed[#removed + 1] = entry
    removed_ids[#removed_ids + 1] = delivery.ids[slot]
    local origin = delivery.origins[slot]
    if origin and (delivery.permits or unstarted) then lanes.leave(origin, delivery.permits, unstarted and delivery.at) end
    return entry, origin
  end

  -- The entries whose reservations have ended since the last commit.
  function reservations.finished()
    return removed
  end

  -- The field to add so that an entry has a uid, if it needs one. A second `uid` would make it malformed, so
  -- where there is a blank one, or may be one, it is `jobcell_uid`, which counts only if `uid` gives none.
  local function field_for_uid(entry)
    if opens_with_uid(entry) or string.find(entry, '^{"jobcell_uid":"[^"]') then return end
    if not string.find(entry, '^%s*{') then return end
    local readable, fields = pcall(cjson.decode, entry)
    if not readable then
      -- cjson refuses half a surrogate pair and 1,000 levels of nesting, and workers take both.
      local may_be_json = string.find(fields, 'unicode escape', 1, true) or string.find(fields, 'nested', 1, true)
      return may_be_json and 'jobcell_uid'
    end
    if not fields.job_class or fields.jobcell_uid then return end
    if fields.uid == nil then return 'uid' end
    return (fields.uid == '' or fields.uid == cjson.null) and 'jobcell_uid'
  end

  -- Gives an entry with no uid the one that its worker gave it, which is made from the reservation's token.
  function reservations.with_uid(entry, sequence, slot)
    local field = field_for_uid(entry)
    if not field then return entry end
    local uid = deliveries.spare_uid(request.consumer, sequence, slot)
    return '{"' .. field .. '":"' .. uid .. '",' .. string.sub(entry, string.find(entry, '{', 1, true) + 1)
  end

  -- Returns an entry to the front of the line that it came from. Call it oldest first.
  function reservations.put_back(entry, origin)
    returning[#returning + 1] = { entry, origin }
  end

  local function write_deliveries()
    for sequence, delivery in pairs(opened) do
      local live = false
      for _, entry in ipairs(delivery and delivery.entries or {}) do live = live or entry end
      if live then
        call('HSET', owned, whole(sequence), cmsgpack.pack(delivery))
      else
        spent_fields[#spent_fields + 1] = whole(sequence)
      end
      spent_fields[#spent_fields + 1] = whole(sequence) .. ':ends'
    end
    call_with_all('HDEL', owned, spent_fields)
  end

  on_commit(function()
    if not next(opened) then return end
    local to_ready = {}
    for i = #returning, 1, -1 do
      local entry, origin = returning[i][1], returning[i][2]
      if origin then lanes.hold(origin, entry, true) else to_ready[#to_ready + 1] = entry end
    end
    driver.put_back(reversed(to_ready))
    lanes.write_members()
    driver.remove(removed, removed_ids)
    count('owned', -#removed)
    -- A worker of 0.1.0 does not keep this count, so it starts afresh whenever it can.
    count('owned_large', tonumber(meta.owned) == 0 and -(tonumber(meta.owned_large) or 0) or -#spent_fields)
    write_deliveries()
    opened, removed, removed_ids, returning, spent_fields = {}, {}, {}, {}, {}
  end)
end
