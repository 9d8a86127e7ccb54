-- Reads the handlers that changed after a revision, some at a time, and the deploys that await a vote.
--
-- KEYS   meta, handlers, changes, proposals
-- after  the revision that the caller has

local call, after = redis.call, cjson.decode(ARGV[1]).after
local meta = call('HMGET', KEYS[1], 'format', 'origin', 'revision')
local reply = {
  format = tonumber(meta[1]) or FORMAT, origin = meta[2] or '', revision = tonumber(meta[3]) or 0,
  records = {}, proposals = {},
}

local PAGE, bytes_left = 200, 1048576
local changed = call('ZRANGEBYSCORE', KEYS[3], string.format('(%.0f', after), '+inf', 'WITHSCORES', 'LIMIT', 0, PAGE)
reply.reached = reply.revision
for i = 1, #changed, 2 do
  local record = call('HGET', KEYS[2], changed[i]) or ''
  reply.records[changed[i]], bytes_left = record, bytes_left - #record
  if bytes_left <= 0 or i + 1 == 2 * PAGE then
    reply.reached = tonumber(changed[i + 1])
    break
  end
end

local proposals = call('HGETALL', KEYS[4])
for i = 1, #proposals, 2 do reply.proposals[proposals[i]] = proposals[i + 1] end
return cjson.encode(reply)
