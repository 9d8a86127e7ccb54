-- Changes handlers, if no one else has since the caller looked.
--
-- KEYS     meta, handlers, changes, proposals, then components
-- base     the revision that the caller saw
-- records  by name; an empty one removes the handler
-- needed   components that a version now uses; unused: those that none does any more
--
-- Returns the new revision, or nil.

local call, request = redis.call, cjson.decode(ARGV[1])
local revision = tonumber(call('HGET', KEYS[1], 'revision')) or 0
if revision ~= request.base then return nil end
for _, component in ipairs(request.needed) do
  if call('EXISTS', KEYS[component]) == 0 then return nil end
end

-- Opening with a write that does not allocate lets a rollback through when Redis is full.
call('ZREMRANGEBYSCORE', KEYS[3], 1, 0)
-- Following the clock keeps revisions from repeating after a failover that lost the last commit.
local time = call('TIME')
revision = math.max(revision, time[1] * 1000 + math.floor(time[2] / 1000))
for name, record in pairs(request.records) do
  revision = revision + 1
  if record == '' then call('HDEL', KEYS[2], name) else call('HSET', KEYS[2], name, record) end
  call('ZADD', KEYS[3], string.format('%.0f', revision), name)
end
call('HSETNX', KEYS[1], 'origin', request.origin)
call('HSET', KEYS[1], 'format', FORMAT, 'revision', string.format('%.0f', revision))
for _, component in ipairs(request.needed) do call('PERSIST', KEYS[component]) end
for _, component in ipairs(request.unused) do call('UNLINK', KEYS[component]) end
redis.pcall('PUBLISH', request.channel, 'changed')
return revision
