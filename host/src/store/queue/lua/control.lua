-- An operator's change to a queue, which workers are then told to look at.
--
-- set, clear  [field, value, …] and [field, …] of `meta`
-- hasten      a blob: a delayed entry to make ready now
-- channel     where workers listen
--
-- Returns 0 if there was no such delayed entry.

write_even_if_full()
call_with_all('HSET', key.meta, request.set or {})
call_with_all('HDEL', key.meta, request.clear or {})
if request.hasten then
  if not call('ZSCORE', key.delayed, ARGV[request.hasten]) then return 0 end
  driver.append({ ARGV[request.hasten] })
  call('ZREM', key.delayed, ARGV[request.hasten])
  count('removals', 1)
end
redis.pcall('PUBLISH', request.channel, 'look')
return 1
