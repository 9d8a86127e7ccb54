-- The half of an exchange that ends reservations.
--
-- acks      [[sequence, [slot, …]], …]: jobs that are done and leave nothing behind
-- ends      [{ sequence, slot, action, … }, …]: all other ends
-- forward   the key of the list that forwarded entries go to
-- progress  [uid, report, …]
-- ended     a blob with the uids of jobs that will not run again, as JSON

local totals, forwarded, still_suspect = { done = 0, failed = 0, cancelled = 0 }, {}, {}
local queue_rate = meta.rate and cjson.decode(meta.rate)
local queue_pace = queue_rate and meta.rate_state and cmsgpack.unpack(meta.rate_state) or {}

local function end_for_good(ending, total, in_batch)
  if total then totals[total] = totals[total] + 1 end
  count_in_batch(ending.batch, in_batch)
  if ending.unique and call('HGET', key.unique, ending.unique) == ending.uid then
    call('HDEL', key.unique, ending.unique)
  end
  local result = ending.result
  if result then call('SET', KEYS[result.key], ARGV[result.value], 'PX', whole(result.keep)) end
end

local actions = {}

function actions.ack(ending) end_for_good(ending, 'done', 'done') end

function actions.cancel(ending) end_for_good(ending, 'cancelled', 'failed') end

-- Its new entry is among the jobs that it files.
function actions.release() end

function actions.forward(ending, entry)
  forwarded[#forwarded + 1] = entry
  end_for_good(ending, nil, 'done')
end

function actions.discard(ending, entry)
  local id = ending.uid
  -- Jobs that share a uid each keep their letter.
  while call('HSETNX', key.dead, id, ARGV[ending.letter]) == 0 do
    count('dead_twins', 1)
    id = ending.uid .. '~' .. whole(meta.dead_twins)
  end
  call('HSET', key.dead_entries, id, entry)
  call('ZADD', key.dead_order, whole(now), id)
  call('ZINCRBY', key.dead_causes, 1, ending.cause)
  end_for_good(ending, 'failed', 'failed')
end

function actions.hold(ending, entry)
  still_suspect[entry] = true
  hold(ending.lane, with_uid(entry, ending.sequence, ending.slot))
end

function actions.put_back(ending, entry, origin)
  still_suspect[entry] = true
  if ending.unstarted and not origin then refund_start(queue_pace, open_batch(ending.sequence).at) end
  put_back(with_uid(entry, ending.sequence, ending.slot), origin)
end

local function clear_suspects()
  local cleared = {}
  for _, entry in ipairs(removed) do
    if not still_suspect[entry] then cleared[#cleared + 1] = redis.sha1hex(entry) end
  end
  call_with_all('HDEL', key.crashes, cleared)
end

local function update_notes()
  call_with_all('HSET', key.progress, request.progress)
  if exists.checkpoints or exists.progress or exists.cancelled or #request.progress > 0 then
    local ended = cjson.decode(ARGV[request.ended])
    call_with_all('HDEL', key.checkpoints, ended)
    call_with_all('HDEL', key.progress, ended)
    call_with_all('ZREM', key.cancelled, ended)
  end
end

local function settle()
  -- This fails, before any write, if the key is not a list.
  if request.forward then call('LLEN', KEYS[request.forward]) end
  write_even_if_full()
  for _, group in ipairs(request.acks) do
    local sequence, slots = group[1], group[2]
    if not exists.crashes and ack_whole_batch(sequence, #slots) then
      totals.done = totals.done + #slots
    else
      for _, slot in ipairs(slots) do
        if end_reservation(sequence, slot) then totals.done = totals.done + 1 end
      end
    end
  end
  for _, ending in ipairs(request.ends) do
    local entry, origin = end_reservation(ending.sequence, ending.slot, ending.unstarted)
    if entry then
      actions[ending.action](ending, entry, origin)
      if ending.jobs or ending.batches then file_all(ending.jobs, ending.batches) end
    end
  end
  if request.forward then call_with_all('LPUSH', KEYS[request.forward], forwarded) end
  finish_batches()
  finish_filing()
  finish_reservations()
  if exists.crashes then clear_suspects() end
  update_notes()
  for name, change in pairs(totals) do count(name, change) end
end
