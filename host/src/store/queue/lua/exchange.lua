-- Settles what a worker has finished and reserves its next jobs.
--
-- run, sequence  who asks, and the number of this exchange; asking again changes nothing
-- acks           [[sequence, [slot, …]], …]: jobs that are done and leave nothing behind
-- ends           [{ sequence, slot, action, … }, …]: all other ends
-- forward        the key of the list that forwarded entries go to
-- progress       [uid, report, …]
-- ended          a blob with the uids of jobs that will not run again, as JSON
-- pulls          [{ gate, most }, …]: gates to take held jobs from
-- most           how many jobs to reserve in all, of which `most_ready` may come from `ready`
-- look_ahead     how many more to take from `ready`, which the worker expects to hold
--
-- Returns nil if the run has lost its lease, and otherwise { reply as JSON, entries }.

-- A job that is also promoted, or looked up among the suspects, costs Redis several times what others do.
local PROMOTIONS_PER_CALL, MOST_BESIDE_SUSPECTS = 250, 250

if (tonumber(call('ZSCORE', key.leases, request.run)) or 0) == 0 then return nil end
local last = tonumber(call('HGET', owned, 'sequence')) or 0
if request.sequence == last then
  local batch = open_batch(last)
  return { call('HGET', owned, 'reply'), batch and batch.entries or {} }
end
-- Either a stale copy that no one waits for, or Redis has lost writes and the run cannot know what it owns.
if request.sequence ~= last + 1 then return nil end

if request.forward then call('LLEN', KEYS[request.forward]) end -- Fails now if it is not a list.
write_even_if_full()

local function bury(ending, entry)
  local id = ending.uid
  -- Jobs that share a uid each keep their letter.
  while call('HSETNX', key.dead, id, ARGV[ending.letter]) == 0 do
    count('dead_twins', 1)
    id = ending.uid .. '~' .. whole(meta.dead_twins)
  end
  call('HSET', key.dead_entries, id, entry)
  call('ZADD', key.dead_order, whole(now), id)
  call('ZINCRBY', key.dead_causes, 1, ending.cause)
end

local function settle()
  local done, failed, forwarded, still_suspect = 0, 0, {}, {}
  for _, group in ipairs(request.acks) do
    for _, slot in ipairs(group[2]) do
      if end_reservation(group[1], slot) then done = done + 1 end
    end
  end
  for _, ending in ipairs(request.ends) do
    local entry, origin = end_reservation(ending.sequence, ending.slot)
    local action = entry and ending.action
    if action == 'ack' then
      done = done + 1
    elseif action == 'discard' then
      failed = failed + 1
      bury(ending, entry)
    elseif action == 'forward' then
      forwarded[#forwarded + 1] = entry
    elseif action == 'hold' then
      still_suspect[entry] = true
      hold(ending.lane, with_uid(entry, ending.sequence, ending.slot))
    elseif action == 'put_back' then
      still_suspect[entry] = true
      put_back(with_uid(entry, ending.sequence, ending.slot), origin)
    end
    if action then
      if ending.unique and call('HGET', key.unique, ending.unique) == ending.uid then
        call('HDEL', key.unique, ending.unique)
      end
      count_in_batch(ending.batch, (action == 'ack' or action == 'forward') and 'done' or 'failed')
      file_all(ending.jobs, ending.batches)
      local result = ending.result
      if result then call('SET', KEYS[result.key], ARGV[result.value], 'PX', whole(result.keep)) end
    end
  end
  if exists.crashes then
    local cleared = {}
    for _, entry in ipairs(removed) do
      if not still_suspect[entry] then cleared[#cleared + 1] = redis.sha1hex(entry) end
    end
    call_with_all('HDEL', key.crashes, cleared)
  end
  call_with_all('LPUSH', KEYS[request.forward or 0], forwarded)
  finish_batches()
  finish_filing()
  finish_reservations()
  count('done', done)
  count('failed', failed)
end

local function update_notes()
  call_with_all('HSET', key.progress, request.progress)
  if exists.checkpoints or exists.progress or #request.progress > 0 then
    local ended = cjson.decode(ARGV[request.ended])
    call_with_all('HDEL', key.checkpoints, ended)
    call_with_all('HDEL', key.progress, ended)
  end
end

-- With no job left, whatever still refers to one is from a job that someone else ran or deleted.
local function sweep()
  if not (exists.unique or exists.checkpoints or exists.progress) then return end
  local waiting = call('ZCARD', key.delayed) + (tonumber(meta.held) or 0)
  if waiting + driver.ready_count() + driver.processing_count() == 0 then
    call('UNLINK', key.unique, key.checkpoints, key.progress)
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

local function reserve(reply)
  local entries, origins = {}, {}
  for _, wish in ipairs(request.pulls) do
    reply.gates[wish.gate] = { pulled = pull(wish.gate, math.min(wish.most, request.most - #entries), entries, origins) }
  end
  driver.adopt(entries)
  finish_lanes()
  for gate, state in pairs(reply.gates) do
    state.waiting = tonumber(call('HGET', key.gates, gate)) or 0
    state.next_turn = next_turn(gate)
  end
  local most = math.min(request.most - #entries, request.most_ready) + request.look_ahead
  if exists.crashes then most = math.min(most, MOST_BESIDE_SUSPECTS) end
  local taken, taken_ids = driver.take(most)
  local ids = {}
  for i, entry in ipairs(taken) do
    entries[#entries + 1] = entry
    ids[#entries] = taken_ids[i]
  end
  if #entries > 0 then
    call('HSET', owned, whole(request.sequence), cmsgpack.pack({ entries = entries, origins = origins, ids = ids }))
    count('owned', #entries)
  end
  return entries
end

local function crash_counts(entries)
  local counts = {}
  for slot, entry in ipairs(entries) do
    counts[tostring(slot)] = tonumber(call('HGET', key.crashes, redis.sha1hex(entry)))
  end
  return counts
end

settle()
update_notes()
local reply = { now = now, gates = {}, next_due = exists.delayed and promote() or nil }
local entries = reserve(reply)
sweep()
reply.ready = driver.ready_count()
reply.cursor = driver.cursor()
reply.gates_opened = tonumber(meta.gates_opened) or 0
reply.crashes = exists.crashes and crash_counts(entries) or nil
reply = cjson.encode(reply)
call('HSET', owned, 'sequence', whole(request.sequence), 'reply', reply)
return { reply, entries }
