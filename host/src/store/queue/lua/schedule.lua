-- Sets or removes a schedule, or moves it on by a tick.
--
-- name     the schedule
-- define   its JSON; remove: true to delete it
-- tick     the time that the caller saw it due at; whoever gets here first with it enqueues `jobs`
-- seen     its JSON as the caller read it, without which a tick or a removal does nothing
-- next     when it is next due
-- channel  where workers listen
--
-- Returns 0 if the schedule, or the tick, was no longer there.

local stored = call('HGET', key.schedules, request.name)
if stored and request.seen and stored ~= request.seen then
  return 0
elseif request.remove or not (stored or request.define) then
  call('ZREM', key.schedule_times, request.name)
  return call('HDEL', key.schedules, request.name)
elseif request.define then
  -- Setting it again, as a deploy script would, must not put off its next tick.
  if stored == request.define then return 1 end
  call('HSET', key.schedules, request.name, request.define)
elseif tonumber(call('ZSCORE', key.schedule_times, request.name)) == request.tick and request.tick <= now then
  for _, job in ipairs(request.jobs) do enqueue.job(job) end
  commit()
else
  return 0
end
call('ZADD', key.schedule_times, whole(request.next), request.name)
if request.define then redis.pcall('PUBLISH', request.channel, 'look') end
return 1
