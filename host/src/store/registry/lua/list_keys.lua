-- Lists some of a handler's keys. Before Redis 7.4, HSCAN alone would send their values too.
--
-- KEYS    the handler's store, and the sizes of all stores
-- cursor  as HSCAN takes it
--
-- Returns { keys, the next cursor }.

local scan, keys = redis.call('HSCAN', KEYS[1], cjson.decode(ARGV[1]).cursor, 'COUNT', 20), {}
for i = 1, #scan[2], 2 do keys[#keys + 1] = scan[2][i] end
return { keys, scan[1] }
