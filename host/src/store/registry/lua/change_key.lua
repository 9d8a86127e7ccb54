-- Sets, deletes or increments one key of a handler's store, within its quota.
--
-- KEYS     the handler's store, and the sizes of all stores
-- ARGV     the request, the key, and the value or the increment
-- action   set, delete or increment
-- per_key  what a key costs besides its own bytes and its value's
-- deadline  when the worker's lease runs out, which on a Cluster cannot be read from here
--
-- Returns nil past the deadline, and otherwise "done", "over quota", "not a count", or the new count.

local call, request, store, name = redis.call, cjson.decode(ARGV[1]), KEYS[1], ARGV[2]
local LONGEST_COUNT = 19

local time = call('TIME')
if time[1] * 1000 + time[2] / 1000 >= request.deadline then return nil end

local function cost()
  if call('HEXISTS', store, name) == 0 then return 0 end
  return request.per_key + #name + call('HSTRLEN', store, name)
end

local used = call('EXISTS', store) == 1 and tonumber(call('HGET', KEYS[2], request.handler)) or 0
local before, reply = cost(), 'done'
if request.action == 'delete' then
  call('HDEL', store, name)
else
  local after = request.per_key + #name + (request.action == 'set' and #ARGV[3] or LONGEST_COUNT)
  if after > before and used - before + after > request.quota then return 'over quota' end
  if request.action == 'set' then
    call('HSET', store, name, ARGV[3])
  else
    if before > after or string.sub(call('HGET', store, name) or '', 1, 1) == '-' then return 'not a count' end
    local sum = redis.pcall('HINCRBY', store, name, ARGV[3])
    if type(sum) == 'table' then return string.find(sum.err, 'OOM') and sum or 'not a count' end
    -- Lua's numbers would round a large count.
    reply = call('HGET', store, name)
  end
end

used = used - before + cost()
if used > 0 then call('HSET', KEYS[2], request.handler, string.format('%.0f', used)) else call('HDEL', KEYS[2], request.handler) end
return reply
