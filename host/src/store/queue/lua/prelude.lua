-- Opens every queue script. `key` and `key_type` are generated from keys.rs.
--
-- KEYS     the queue's fixed keys, then any that belong to this call
-- ARGV[1]  the request, as JSON; a field that names a blob holds its index in ARGV
-- ARGV[2…] blobs, which Lua never decodes and writes again

local call = redis.call
local request = cjson.decode(ARGV[1])

-- Redis does not roll a failed script back, so whatever could fail is found before the first write.
-- Knowing which keys exist also lets a queue skip the features that it does not use.
local exists = {}
for name, wanted in pairs(key_type) do
  local found = call('TYPE', key[name]).ok
  if found == wanted then
    exists[name] = true
  elseif found ~= 'none' then
    return redis.error_reply('JOBCELL the key ' .. key[name] .. ' is a ' .. found .. ' and must be a ' .. wanted ..
      '; rename that key, or use another queue prefix')
  end
end

local function as_map(flat)
  local map = {}
  for i = 1, #flat, 2 do map[flat[i]] = flat[i + 1] end
  return map
end

local meta = exists.meta and as_map(call('HGETALL', key.meta)) or {}
if (tonumber(meta.format) or FORMAT) > FORMAT then
  return redis.error_reply('JOBCELL ' .. key.meta .. ' is in format ' .. meta.format ..
    ', which a newer jobcell wrote; upgrade this one')
end

local now = request.now
if not now then
  local time = call('TIME')
  now = time[1] * 1000 + math.floor(time[2] / 1000)
end

-- Lua would print large numbers with an exponent.
local function whole(number)
  return string.format('%.0f', number)
end

local function count(name, change)
  if change ~= 0 then meta[name] = call('HINCRBY', key.meta, name, whole(change)) end
end

-- A full Redis refuses a script only if its first write allocates. Scripts that drain a queue open with this.
local function write_even_if_full()
  call('ZREMRANGEBYSCORE', key.leases, 1, 0)
end

-- Calls a command that takes many values, in steps that `unpack` can bear. Steps are even, to keep pairs whole.
local function call_with_all(command, target, values)
  for first = 1, #values, 2000 do
    call(command, target, unpack(values, first, math.min(first + 1999, #values)))
  end
end

local function reversed(values)
  local result = {}
  for i = #values, 1, -1 do result[#result + 1] = values[i] end
  return result
end

-- Bytes that this call may still read. One entry over it is allowed, or a large one would never move.
local byte_budget = 1048576

-- Collects up to `most` values from `read(offset, count)`. Sizes are not known in advance, so reads start
-- small and stay small while the values are large.
local function gather(most, read)
  local values, size, step, largest = {}, 0, 1, 1
  while size < most and byte_budget > 0 do
    local asked = math.min(step, most - size)
    local found = read(size, asked)
    for i = 1, #found do
      local length = #found[i]
      values[size + i] = found[i]
      byte_budget = byte_budget - length
      if length > largest then largest = length end
    end
    size = size + #found
    if #found < asked then break end
    step = math.min(step * 4, 64, math.ceil(byte_budget / largest))
  end
  return values
end

-- The numbers of the batches that a run owns, oldest first. See owned.lua.
local function sequences_of(owned)
  local sequences = {}
  for _, field in ipairs(call('HKEYS', owned)) do sequences[#sequences + 1] = tonumber(field) end
  table.sort(sequences)
  return sequences
end

-- Lua hashes every string that it makes, so a script's time goes with the bytes that it touches.
local LARGE_BYTES = 4096

-- A large entry has a field of its own, and its batch has its size in its place.
local function large_field(sequence, slot)
  return whole(sequence) .. ':' .. slot
end

local function owned_entry(owned, sequence, slot, stored)
  return type(stored) == 'number' and call('HGET', owned, large_field(sequence, slot)) or stored
end

-- Calls `visit` with the entries that a run owns, until it has had `most`.
local function each_owned(owned, visit, most)
  for _, sequence in ipairs(sequences_of(owned)) do
    if most <= 0 then return end
    for slot, entry in ipairs(cmsgpack.unpack(call('HGET', owned, whole(sequence))).entries) do
      if entry and most > 0 then visit(owned_entry(owned, sequence, slot, entry)) end
      most = most - (entry and 1 or 0)
    end
  end
end
