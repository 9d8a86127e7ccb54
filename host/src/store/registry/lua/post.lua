-- Sets one field of a hash whose values are JSON with an `expires`, and clears out some that have expired.
--
-- KEYS          the hash, which expires with its last value
-- field, value  what to set
-- channel       where to announce it, unless empty
--
-- Returns the time.

local call, request = redis.call, cjson.decode(ARGV[1])
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- Opening with a write that does not allocate keeps workers visible when Redis is full.
call('HDEL', KEYS[1], request.field)
local sample = call('HRANDFIELD', KEYS[1], 4, 'WITHVALUES')
for i = 1, #sample, 2 do
  if cjson.decode(sample[i + 1]).expires < now then call('HDEL', KEYS[1], sample[i]) end
end
call('HSET', KEYS[1], request.field, request.value)
local life = math.max(cjson.decode(request.value).expires - now, 1000)
if call('PTTL', KEYS[1]) < life then call('PEXPIRE', KEYS[1], life) end
if request.channel ~= '' then redis.pcall('PUBLISH', request.channel, 'changed') end
return now
