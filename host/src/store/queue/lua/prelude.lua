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

-- Bytes that this step of the script may still read. One entry over it is allowed, or a large one would never move.
local budget = {}
function budget.renew() budget.bytes = 1048576 end
budget.renew()

-- Collects `read(0)`, `read(1)` and so on, until there is none or it has `most`. A size is known only once the value has been
-- read, so only reading one at a time keeps to the budget.
local function gather(most, read)
  local values, bytes = {}, budget.bytes
  for offset = 0, most - 1 do
    local value = bytes > 0 and read(offset)
    if not value then break end
    values[offset + 1], bytes = value, bytes - #value
  end
  budget.bytes = bytes
  return values
end

-- The same, and faster, where no value is known to be over `largest` bytes. `read(offset, count)` returns an array.
local function gather_in_runs(most, largest, read)
  local values = {}
  while #values < most and budget.bytes > 0 do
    local asked = math.min(most - #values, math.max(1, math.floor(budget.bytes / largest)))
    local run = read(#values, asked) or {}
    for _, value in ipairs(run) do values[#values + 1], budget.bytes = value, budget.bytes - #value end
    if #run < asked then break end
  end
  return values
end

local function opens_with_uid(entry)
  return string.find(entry, '^{"uid":"[^"]')
end

-- A due time past this, in seconds, is thousands of years off, and was surely meant in milliseconds.
local function count_misdated()
  return exists.delayed and call('ZCOUNT', key.delayed, 1e11, '(+inf') or 0
end

-- Keeps a stored time within what a reply can carry: cjson writes large numbers with an exponent.
local function within_an_hour(time)
  return math.max(0, math.min(math.ceil(time), now + 3600000))
end

-- Lua hashes every string that it makes, so a script's time goes with the bytes that it touches.
local LARGE_BYTES = 4096
