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

local PAGE = 200
local changed = call('ZRANGEBYSCORE', KEYS[3], string.format('(%.0f', after), '+inf', 'WITHSCORES', 'LIMIT', 0, PAGE)
for i = 1, #changed, 2 do reply.records[changed[i]] = call('HGET', KEYS[2], changed[i]) or '' end
reply.reached = #changed == 2 * PAGE and tonumber(changed[#changed]) or reply.revision

local proposals = call('HGETALL', KEYS[4])
for i = 1, #proposals, 2 do reply.proposals[proposals[i]] = proposals[i + 1] end
return cjson.encode(reply)
