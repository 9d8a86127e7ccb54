-- Sets the queue's driver, which every later call then follows.
--
-- driver  list or stream

if request.driver == (meta.driver or 'list') then return end
local busy = (tonumber(meta.owned) or 0) > 0 or call('ZCOUNT', key.leases, whole(now), '+inf') > 0
if busy or driver.ready_count() > list.ready_count() then
  return redis.error_reply('JOBCELL ' .. request.prefix .. ' uses the ' .. (meta.driver or 'list') ..
    ' driver; to change that, let its workers drain it and stop them')
end
write_even_if_full()
call('HSET', key.meta, 'driver', request.driver, 'format', FORMAT)
