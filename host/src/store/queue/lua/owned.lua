-- What one run of a worker has reserved. `owned` is that run's hash:
--
-- SEQUENCE  the batch that the exchange with this number reserved: { at, entries, origins, ids, permits }
--           A settled slot holds false. `origins` has the lane of each entry that came from one,
--           and `ids` the id of each that came from a stream.
-- SEQUENCE:SLOT  a large entry of that batch
-- SEQUENCE:ends  { count, first, last } of a batch of which nothing is settled yet
-- sequence  the number of the last exchange
-- reply     its reply, less the entries, for a worker that asks again

local owned = KEYS[request.owned]
local batches, removed, removed_ids, returning, spent_fields = {}, {}, {}, {}, {}

local function opens_with_uid(entry)
  return string.find(entry, '^{"uid":"[^"]')
end

local function save_batch(sequence, batch)
  local entries, stored, any_large = batch.entries, {}, false
  for slot = 1, #entries do
    local entry = entries[slot]
    if #entry > LARGE_BYTES then
      call('HSET', owned, large_field(sequence, slot), entry)
      entry, any_large = #entry, true
    end
    stored[slot] = entry
  end
  batch.entries = stored
  call('HSET', owned, whole(sequence), cmsgpack.pack(batch))
  -- Only entries with uids of their own can show where a batch begins and ends.
  local plain = driver == list and #stored > 8 and #batch.origins == 0 and not any_large
  if plain and opens_with_uid(stored[1]) and opens_with_uid(stored[#stored]) then
    call('HSET', owned, whole(sequence) .. ':ends', cmsgpack.pack({ #stored, stored[1], stored[#stored] }))
  end
  count('owned', #stored)
end

-- Acks a whole batch without reading it, if it is still the oldest stretch of `processing`. Returns whether it did.
local function ack_whole_batch(sequence, size)
  local ends = call('HGET', owned, whole(sequence) .. ':ends')
  ends = ends and cmsgpack.unpack(ends)
  if not (ends and ends[1] == size and list.remove_oldest(size, ends[2], ends[3])) then return false end
  call('HDEL', owned, whole(sequence), whole(sequence) .. ':ends')
  count('owned', -size)
  return true
end

local function open_batch(sequence)
  local batch = batches[sequence]
  if batch == nil then
    local packed = call('HGET', owned, whole(sequence))
    batch = packed and cmsgpack.unpack(packed)
    batches[sequence] = batch
  end
  return batch
end

-- Ends the reservation of one slot. Returns its entry and lane, or nothing if it has already ended.
local function end_reservation(sequence, slot, unstarted)
  local batch = open_batch(sequence)
  local entry = batch and batch.entries[slot]
  if not entry then return end
  if type(entry) == 'number' then spent_fields[#spent_fields + 1] = large_field(sequence, slot) end
  entry = owned_entry(owned, sequence, slot, entry)
  batch.entries[slot] = false
  removed[#removed + 1] = entry
  removed_ids[#removed_ids + 1] = batch.ids[slot]
  local origin = batch.origins[slot]
  if origin and (batch.permits or unstarted) then leave_lane(origin, batch.permits, unstarted and batch.at) end
  return entry, origin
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
local function with_uid(entry, sequence, slot)
  local field = field_for_uid(entry)
  if not field then return entry end
  local uid = request.run .. string.format('%012x%04x', sequence, slot)
  return '{"' .. field .. '":"' .. uid .. '",' .. string.sub(entry, string.find(entry, '{', 1, true) + 1)
end

-- Returns an entry to the front of the line that it came from. Call it oldest first.
local function put_back(entry, origin)
  returning[#returning + 1] = { entry, origin }
end

local function finish_reservations()
  local to_ready = {}
  for i = #returning, 1, -1 do
    local entry, origin = returning[i][1], returning[i][2]
    if origin then hold(origin, entry, true) else to_ready[#to_ready + 1] = entry end
  end
  driver.put_back(reversed(to_ready))
  write_lanes()
  driver.remove(removed, removed_ids)
  count('owned', -#removed)
  for sequence, batch in pairs(batches) do
    local live = false
    for _, entry in ipairs(batch and batch.entries or {}) do live = live or entry end
    if live then
      call('HSET', owned, whole(sequence), cmsgpack.pack(batch))
    else
      spent_fields[#spent_fields + 1] = whole(sequence)
    end
    spent_fields[#spent_fields + 1] = whole(sequence) .. ':ends'
  end
  call_with_all('HDEL', owned, spent_fields)
end
