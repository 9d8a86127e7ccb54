-- Adds a chunk to a blob that is on its way in, and after the last, puts the blob in its place.
--
-- KEYS           the upload, and the blob
-- ARGV[2]        the chunk
-- index, chunks  which it is, from 0, and how many there are
-- keep           for how many seconds the blob is kept, unless a deploy commits it

local call, request, upload, blob = redis.call, cjson.decode(ARGV[1]), KEYS[1], KEYS[2]
if call('LLEN', upload) ~= request.index then
  return redis.error_reply('JOBCELL Redis lost part of the upload, as it may in a failover; deploy again')
end
call('RPUSH', upload, ARGV[2])
call('EXPIRE', upload, request.keep)
if request.index + 1 < request.chunks then return end

if call('LLEN', blob) == request.chunks then return call('UNLINK', upload) end
local is_committed = call('TTL', blob) == -1
call('RENAME', upload, blob)
if is_committed then call('PERSIST', blob) end
