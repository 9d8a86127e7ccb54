-- While a cancel looks for a job, a mark on its uid makes any worker that has it, or gets it, drop it.
--
-- cancelled      uids, scored so that a worker can ask for those that it has not seen; any last end removes one
-- cancel_leases  uids by when their marks lapse; only a job that ends as cancelled removes one

local marks = {}

function marks.remove(uid)
  call('ZREM', key.cancelled, uid)
  call('ZREM', key.cancel_leases, uid)
end

function marks.confirm(uid)
  if exists.cancel_leases then call('ZREM', key.cancel_leases, uid) end
end

-- A cancel that was cut short must not touch a later job.
function marks.remove_lapsed()
  if not exists.cancel_leases then return end
  for _, uid in ipairs(call('ZRANGEBYSCORE', key.cancel_leases, 0, whole(now), 'LIMIT', 0, 1000)) do marks.remove(uid) end
end
