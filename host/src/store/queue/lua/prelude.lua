-- Opens every queue script. `key` and `key_type` are generated from keys.rs.
--
-- KEYS     the queue's fixed keys, then any that belong to this call
-- ARGV[1]  the request, as JSON; a field that names a blob holds its index in ARGV
-- ARGV[2…] blobs, which Lua never decodes and writes again
--
-- A script is this file, the parts that scripts.rs lists for it, and its own. Each part is one table of functions, and keeps
-- its state to itself. A part that collects its writes hands them over in `commit`.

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

local flushes = {}

local function on_commit(flush)
  table.insert(flushes, 1, flush)
end

-- A part is flushed before those that it builds on, so an entry reaches its new place before it leaves the old.
local function commit()
  for _, flush in ipairs(flushes) do flush() end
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
local budget = { bytes = 1048576 }

-- Collects up to `most` values from `read(offset, count)`. Sizes are not known in advance, so reads start
-- small and stay small while the values are large.
local function gather(most, read)
  local values, size, step, largest = {}, 0, 1, 1
  while size < most and budget.bytes > 0 do
    local asked = math.min(step, most - size)
    local found = read(size, asked)
    for i = 1, #found do
      local length = #found[i]
      values[size + i] = found[i]
      budget.bytes = budget.bytes - length
      if length > largest then largest = length end
    end
    size = size + #found
    if #found < asked then break end
    step = math.min(step * 4, 64, math.ceil(budget.bytes / largest))
  end
  return values
end

-- Lua hashes every string that it makes, so a script's time goes with the bytes that it touches.
local LARGE_BYTES = 4096
