-- Adds to the counts in a hash.
--
-- KEYS    the hash
-- counts  what to add, by field
-- keep    for how many seconds more the hash is kept

local request = cjson.decode(ARGV[1])
for field, change in pairs(request.counts) do
  if change > 0 then redis.call('HINCRBY', KEYS[1], field, string.format('%.0f', change)) end
end
redis.call('EXPIRE', KEYS[1], request.keep)
