-- What a job that has not ended leaves beside its entry.
--
-- checkpoints, progress  by uid
-- checkpoint_handlers    uid → the handler that is charged for its checkpoint

local notes = {}

function notes.charge_for_checkpoint(uid, size)
  return size > 0 and size + 2 * #uid + 100 or 0
end

function notes.refund_checkpoint(uid, handler)
  local bytes = notes.charge_for_checkpoint(uid, call('HSTRLEN', key.checkpoints, uid))
  if handler then storage.add({ handler = handler, kind = 'checkpoints', bytes = -bytes }) end
  if handler then room.take(-bytes, 'checkpoints') end
  return handler and bytes or 0
end

function notes.forget(uids)
  for first = 1, exists.checkpoint_handlers and #uids or 0, 1000 do
    local handlers = call('HMGET', key.checkpoint_handlers, unpack(uids, first, math.min(first + 999, #uids)))
    for i, handler in ipairs(handlers) do
      if handler then notes.refund_checkpoint(uids[first + i - 1], handler) end
    end
  end
  if exists.checkpoint_handlers then call_with_all('HDEL', key.checkpoint_handlers, uids) end
  call_with_all('HDEL', key.checkpoints, uids)
  call_with_all('HDEL', key.progress, uids)
  call_with_all('ZREM', key.cancelled, uids)
end
