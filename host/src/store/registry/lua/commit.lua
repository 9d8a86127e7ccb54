-- Changes handlers, if no one else has since the caller looked.
--
-- KEYS     meta, handlers, changes, proposals, parts, part_users, then blobs
-- base     the revision that the caller saw
-- records  by name; an empty one removes the handler
-- needed   the code that a version now uses, each a blob and the parts that it shares; a blob has a digest and a key
-- unused   likewise, the code that none does any more
--
-- Returns the new revision, or nil.

local call, request = redis.call, cjson.decode(ARGV[1])
local revision = tonumber(call('HGET', KEYS[1], 'revision')) or 0
if revision ~= request.base then return nil end
for _, code in ipairs(request.needed) do
  for _, blob in ipairs({ code.blob, unpack(code.parts) }) do
    if call('EXISTS', KEYS[blob.key]) == 0 then return nil end
  end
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
-- Parts are counted apart from the records, which a jobcell that knows nothing of them may rewrite.
for _, code in ipairs(request.needed) do
  local digests = {}
  for i, part in ipairs(code.parts) do digests[i] = part.digest end
  local is_new = #digests > 0 and call('HSETNX', KEYS[5], code.blob.digest, table.concat(digests, ' ')) == 1
  for _, part in ipairs(code.parts) do
    if is_new then call('HINCRBY', KEYS[6], part.digest, 1) end
    call('PERSIST', KEYS[part.key])
  end
  call('PERSIST', KEYS[code.blob.key])
end
for _, code in ipairs(request.unused) do
  for _, part in ipairs(code.parts) do
    if call('HINCRBY', KEYS[6], part.digest, -1) <= 0 then
      call('UNLINK', KEYS[part.key])
      call('HDEL', KEYS[6], part.digest)
    end
  end
  call('HDEL', KEYS[5], code.blob.digest)
  call('UNLINK', KEYS[code.blob.key])
end
redis.pcall('PUBLISH', request.channel, 'changed')
return revision
