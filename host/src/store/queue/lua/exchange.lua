-- Settles what a worker has finished and reserves its next jobs. See settle.lua too.
--
-- run, sequence  who asks, and the number of this exchange; asking again changes nothing
-- pulls          [{ gate, most, limits }, …]: gates to take held jobs from
-- most           how many jobs to reserve in all, of which `most_ready` may come from `ready`
-- look_ahead     how many more to take from `ready`, which the worker expects to hold
-- cancels_seen   the last cancel that the worker knows of
--
-- Returns nil if the run has lost its lease, and otherwise { reply as JSON, entries }.

-- A job that is also promoted, looked up among the suspects, pulled or streamed costs Redis several times what others do.
local PROMOTIONS_PER_CALL, MOST_BESIDE_SUSPECTS, MOST_PULLED, MOST_FROM_STREAM = 250, 250, 200, 400
local CANCELS_PER_CALL = 1000

if (tonumber(call('ZSCORE', key.leases, request.run)) or 0) == 0 then return nil end
local last = tonumber(call('HGET', owned, 'sequence')) or 0
if request.sequence == last then
  local entries = (open_batch(last) or {}).entries or {}
  for slot, stored in ipairs(entries) do entries[slot] = owned_entry(owned, last, slot, stored) end
  return { call('HGET', owned, 'reply'), entries }
end
-- Either a stale copy that no one waits for, or Redis has lost writes and the run cannot know what it owns.
if request.sequence ~= last + 1 then return nil end

-- With no job left, whatever still refers to one is from a job that someone else ran or deleted.
local function sweep()
  if not (exists.unique or exists.checkpoints or exists.progress or exists.cancelled) then return end
  local waiting = call('ZCARD', key.delayed) + (tonumber(meta.held) or 0)
  if waiting + driver.ready_count() + driver.processing_count() == 0 then
    call('UNLINK', key.unique, key.checkpoints, key.progress, key.cancelled)
  end
end

-- Moves due entries to `ready`. Returns when the next one is due.
local function promote()
  local function first_due()
    local score = call('ZRANGE', key.delayed, 0, 0, 'WITHSCORES')[2]
    -- The bounds keep a producer's `inf` within what JSON can carry.
    return score and math.max(0, math.min(math.ceil(tonumber(score) * 1000 - 0.01), now + 3600000))
  end
  local due = first_due()
  if not due or due > now then return due end
  local until_now, budget = string.format('%.3f', now / 1000), byte_budget
  local entries = gather(PROMOTIONS_PER_CALL, function(offset, asked)
    return call('ZRANGEBYSCORE', key.delayed, '-inf', until_now, 'LIMIT', offset, asked)
  end)
  byte_budget = budget
  if #entries > 0 then
    driver.append(entries)
    call('ZREMRANGEBYRANK', key.delayed, 0, #entries - 1)
  end
  return first_due()
end

-- Returns whether the jobs hold permits, which only a limit on concurrency needs.
local function pull_held(reply, entries, origins)
  local permits = false
  for _, wish in ipairs(request.pulls) do
    permits = permits or (wish.limits.in_all.concurrent or wish.limits.per_key.concurrent) ~= nil
  end
  for _, wish in ipairs(meta.paused and {} or request.pulls) do
    local pulled, not_before = pull(wish, math.min(wish.most, request.most - #entries, MOST_PULLED - #entries), entries, origins, permits)
    reply.gates[wish.gate] = { pulled = pulled, next_turn = not_before }
  end
  driver.adopt(entries)
  finish_lanes()
  for gate, state in pairs(reply.gates) do
    local turn = next_turn(gate)
    state.next_turn = turn and math.max(turn, state.next_turn)
    state.waiting = tonumber(call('HGET', key.gates, gate)) or 0
  end
  return permits
end

local function take_ready(reply, most)
  if exists.crashes then most = math.min(most, MOST_BESIDE_SUSPECTS) end
  if driver ~= list then most = math.min(most, MOST_FROM_STREAM) end
  local limit = { rate = queue_rate }
  local entries, ids = driver.take(meta.paused and 0 or math.min(most, (allowance(queue_pace, limit))))
  if queue_rate then
    note_starts(queue_pace, queue_rate, #entries)
    reply.rate, reply.ready_at = queue_rate, select(2, allowance(queue_pace, limit))
    call('HSET', key.meta, 'rate_state', cmsgpack.pack(queue_pace))
  end
  return entries, ids
end

local function reserve(reply)
  local entries, origins, ids = {}, {}, {}
  local permits = pull_held(reply, entries, origins)
  -- What was not pulled only for the limit on one call still comes before `ready`.
  local room = #entries == MOST_PULLED and 0 or math.min(request.most - #entries, request.most_ready)
  local taken, taken_ids = take_ready(reply, room + request.look_ahead)
  for i, entry in ipairs(taken) do
    entries[#entries + 1] = entry
    ids[#entries] = taken_ids[i]
  end
  if #entries > 0 then
    save_batch(request.sequence, { at = now, entries = entries, origins = origins, ids = ids, permits = permits })
  end
  return entries
end

-- The marks that the worker has not seen, by uid. A new run has no jobs that the earlier ones could be for.
local function new_cancels(reply)
  reply.cancels_seen = tonumber(meta.cancels) or 0
  if not exists.cancelled then return end
  local after = whole(request.sequence == 1 and reply.cancels_seen or request.cancels_seen)
  local marks = call('ZRANGEBYSCORE', key.cancelled, '(' .. after, '+inf', 'WITHSCORES', 'LIMIT', 0, CANCELS_PER_CALL)
  if #marks == 2 * CANCELS_PER_CALL then reply.cancels_seen = tonumber(marks[#marks]) end
  reply.cancels = as_map(marks)
end

local function crash_counts(entries)
  local counts = {}
  for slot, entry in ipairs(entries) do
    counts[tostring(slot)] = tonumber(call('HGET', key.crashes, redis.sha1hex(entry)))
  end
  return counts
end

settle()
local reply = { now = now, gates = {}, next_due = exists.delayed and promote() or nil }
local entries = reserve(reply)
sweep()
reply.ready = driver.ready_count()
new_cancels(reply)
reply.wants_events = (tonumber(meta.events_until) or 0) > now
reply.paused = meta.paused ~= nil
reply.next_tick = exists.schedule_times and tonumber(call('ZRANGE', key.schedule_times, 0, 0, 'WITHSCORES')[2]) or nil
reply.cursor = driver.cursor()
reply.gates_opened = tonumber(meta.gates_opened) or 0
reply.crashes = exists.crashes and crash_counts(entries) or nil
reply = cjson.encode(reply)
call('HSET', owned, 'sequence', whole(request.sequence), 'reply', reply)
return { reply, entries }
