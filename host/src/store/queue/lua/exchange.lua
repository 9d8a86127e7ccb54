-- Settles what a consumer has finished and reserves its next jobs. settle.lua and reserve.lua have most of the request.
--
-- consumer, sequence  who asks, and the number of this exchange; asking again changes nothing
-- cancels_seen        the last cancel that the consumer knows of
-- storage_of          the handlers whose stored bytes it wants to know
--
-- Returns nil if the consumer has lost its lease, and otherwise { reply as JSON, entries }.

local CANCELS_PER_CALL = 1000
local owned = reservations.owned

if (tonumber(call('ZSCORE', key.leases, request.consumer)) or 0) == 0 then return nil end
local last, withdrawn = unpack(call('HMGET', owned, 'sequence', 'withdrawn'))
last, withdrawn = tonumber(last) or 0, withdrawn and cjson.decode(withdrawn) or nil
if request.sequence == last then
  local entries = (reservations.delivery(last) or {}).entries or {}
  for slot, stored in ipairs(entries) do entries[slot] = deliveries.entry(owned, last, slot, stored) end
  return { call('HGET', owned, 'reply'), entries }
end
-- Either a stale copy that no one waits for, or Redis has lost writes and the consumer cannot know what it owns.
if request.sequence ~= last + 1 then return nil end
-- This fails, before any write, if the key is not a list.
if request.forward then call('LLEN', KEYS[request.forward]) end

-- With no job left, whatever still refers to one is from a job that someone else ran or deleted.
local function sweep()
  local has_notes = exists.unique or exists.checkpoints or exists.progress or exists.cancelled
  if not (has_notes or exists.stored) then return end
  if (tonumber(meta.held) or 0) + call('LLEN', key.set_aside) + driver.ready_count() + driver.processing_count() > 0 then return end
  local first_due = tonumber(call('ZRANGE', key.delayed, 0, 0, 'WITHSCORES')[2])
  if exists.stored and (first_due or math.huge) * 1000 > now then
    call('HSET', key.meta, first_due and 'idle_at' or 'empty_at', whole(now))
  end
  if has_notes and not first_due and not exists.cancel_leases then
    call('UNLINK', key.unique, key.checkpoints, key.checkpoint_handlers, key.progress, key.cancelled)
  end
end

-- The marks that the worker has not seen, by uid. A new consumer has no jobs that the earlier ones could be for.
local function new_cancels(reply)
  reply.cancels_seen = tonumber(meta.cancels) or 0
  reply.withdrawn = withdrawn
  if not exists.cancelled then return end
  local after = whole(request.sequence == 1 and reply.cancels_seen or request.cancels_seen)
  local unseen = call('ZRANGEBYSCORE', key.cancelled, '(' .. after, '+inf', 'WITHSCORES', 'LIMIT', 0, CANCELS_PER_CALL)
  if #unseen == 2 * CANCELS_PER_CALL then reply.cancels_seen = tonumber(unseen[#unseen]) end
  reply.cancels = as_map(unseen)
end

local function crash_counts(entries)
  local counts = {}
  for slot, entry in ipairs(entries) do
    counts[tostring(slot)] = tonumber(call('HGET', key.crashes, redis.sha1hex(entry)))
  end
  return counts
end

room.check()
marks.remove_lapsed()
batches.close_abandoned()
local reply = { now = now, gates = {}, stored = {}, refusals = settle.all(withdrawn) }
commit()
-- A stream is also trimmed when only its other groups have moved on.
if #request.acks + #request.ends == 0 then driver.remove({}, {}) end
local entries = reserve.all(reply)
commit()
sweep()
reply.is_too_full_to_hold = room.is_too_full_to_hold()
new_cancels(reply)
for _, handler in ipairs(request.storage_of) do reply.stored[handler] = { storage.used(handler) } end
reply.ready = driver.ready_count()
reply.wants_events = (tonumber(meta.events_until) or 0) > now
reply.paused = meta.paused ~= nil
reply.next_tick = exists.schedule_times and within_an_hour(tonumber(call('ZRANGE', key.schedule_times, 0, 0, 'WITHSCORES')[2]))
reply.cursor = driver.cursor()
reply.gates_opened, reply.gates_opened_here = tonumber(meta.gates_opened) or 0, lanes.gates_knowingly_opened()
reply.crashes = exists.crashes and crash_counts(entries) or nil
reply = cjson.encode(reply)
call('HSET', owned, 'sequence', whole(request.sequence), 'reply', reply)
return { reply, entries }
