-- Adds to the counts of a canary's trial, which expire a week after they last changed.
--
-- KEYS     the trial
-- ARGV[1]  what to add to each count, as JSON
--
-- Returns the totals, as JSON.

local totals = {}
for name, change in pairs(cjson.decode(ARGV[1])) do
  if change > 0 then
    redis.call('HINCRBY', KEYS[1], name, string.format('%.0f', change))
    redis.call('EXPIRE', KEYS[1], 7 * 86400)
  end
  totals[name] = tonumber(redis.call('HGET', KEYS[1], name))
end
return cjson.encode(totals)
