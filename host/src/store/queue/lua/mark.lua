-- Sets, renews or removes the mark of a cancel.
--
-- uid        the job's
-- expires    when the caller's mark lapses, or 0 if it has set none
-- cancelled  the queue's count of cancelled jobs, as the last call gave it
-- last       whether the caller has looked everywhere, and is done with the mark
-- channel    where workers listen
--
-- Cancels of one uid take turns, so that each can tell what became of the job.
-- Returns { 'busy', 'marked', 'renewed', 'cancelled' or 'ended', when the mark lapses, that count }.

local LEASE = 5000
local uid, state, cancelled = request.uid, 'renewed', tonumber(meta.cancelled) or 0

write_even_if_full()
marks.remove_lapsed()
local lease = tonumber(call('ZSCORE', key.cancel_leases, uid))
if request.expires <= now then
  if lease then return { 'busy', 0, cancelled } end
  count('cancels', 1)
  call('ZADD', key.cancelled, whole(meta.cancels), uid)
  state = 'marked'
elseif lease ~= request.expires then
  return { 'cancelled', 0, cancelled }
elseif request.last or not call('ZSCORE', key.cancelled, uid) then
  -- A worker of 0.1.0 leaves the lease however the job ends, so only the count can tell.
  local is_cancelled = not call('ZSCORE', key.cancelled, uid) and cancelled > request.cancelled
  marks.remove(uid)
  return { is_cancelled and 'cancelled' or 'ended', 0, cancelled }
end
call('ZADD', key.cancel_leases, whole(now + LEASE), uid)
if state == 'marked' then redis.pcall('PUBLISH', request.channel, 'look') end
return { state, now + LEASE, cancelled }
