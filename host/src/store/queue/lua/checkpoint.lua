-- Saves a job's checkpoint.
--
-- consumer, owned, place  whose job it is, and its SEQUENCE:SLOT
-- uid, state              the last is a blob
-- handler, quota          who is charged, and the most that it may keep
--
-- Returns nil if the consumer has lost its lease or the job, and otherwise 'saved' or why it was refused.

if (tonumber(call('ZSCORE', key.leases, request.consumer)) or 0) == 0 then return nil end
if deliveries.withdrawn(KEYS[request.owned])[request.place] then return nil end
room.check()
local uid, state = request.uid, ARGV[request.state]
local bytes = notes.charge_for_checkpoint(uid, #state)
local refunded = notes.refund_checkpoint(uid, call('HGET', key.checkpoint_handlers, uid))
local refusal = bytes > refunded and storage.refusal(request.handler, bytes, request.quota)
if refusal then return refusal end
if not room.take(bytes, 'checkpoints') then return 'redis_is_full' end
call('HSET', key.checkpoints, uid, state)
call('HSET', key.checkpoint_handlers, uid, request.handler)
storage.add({ handler = request.handler, kind = 'checkpoints', bytes = bytes })
commit()
return 'saved'
