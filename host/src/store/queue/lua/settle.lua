-- The half of an exchange that ends reservations.
--
-- acks      [[sequence, [slot, …]], …]: jobs that are done and leave nothing behind
-- ends      [{ sequence, slot, action, … }, …]: all other ends
--           One with `needs`, { handler, bytes, charged, quota }, is refused unless those bytes fit, and stays reserved.
-- forward   the key of the list that forwarded entries go to
-- progress  [uid, report, …]
-- ended     a blob with the uids of jobs that will not run again, as JSON

local settle = {}
do
  local forwarded, still_suspect, actions = {}, {}, { cancel = endings.cancel }

  function actions.ack(ending) endings.apply(ending, 'done', 'done') end

  function actions.release(ending) enqueue.job(ending.again) end

  function actions.set_aside(ending)
    if room.is_full then room.set_aside(ARGV[ending.again.entry]) else enqueue.job(ending.again) end
  end

  function actions.claim_key(ending, _, origin)
    if not origin then queue_rate.refund(reservations.delivery(ending.sequence).at) end
    local holder = enqueue.job(ending.again)
    -- The result of a job that was pushed twice is for the copy that runs.
    if holder then endings.apply(holder == ending.uid and {} or ending, 'cancelled') end
  end

  function actions.forward(ending, entry)
    forwarded[#forwarded + 1] = entry
    endings.apply(ending, nil, 'done')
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
    endings.apply(ending, 'failed', 'failed')
  end

  function actions.hold(ending, entry)
    still_suspect[entry] = true
    lanes.hold(ending.lane, reservations.with_uid(entry, ending.sequence, ending.slot))
  end

  function actions.put_back(ending, entry, origin)
    still_suspect[entry] = true
    if ending.unstarted and not origin then queue_rate.refund(reservations.delivery(ending.sequence).at) end
    reservations.put_back(reservations.with_uid(entry, ending.sequence, ending.slot), origin)
  end

  local function ack_all(sequence, slots)
    if not exists.crashes and reservations.ack_whole(sequence, #slots) then
      return endings.count('done', #slots)
    end
    for _, slot in ipairs(slots) do
      if reservations.finish(sequence, slot) then endings.count('done', 1) end
    end
  end

  local function refusal_of(ending)
    local needs = ending.needs
    local size = needs and reservations.size(ending.sequence, ending.slot)
    if not size then return end
    local refusal = needs.quota and storage.refusal(needs.handler, needs.charged, needs.quota)
    if refusal then return refusal end
    local growth, only_result = needs.bytes - size, not (ending.jobs or ending.batches or ending.letter) and ending.result
    local expires_at = growth > 0 and only_result and now + only_result.keep
    return not room.take(growth, expires_at and 'results' or 'jobs', expires_at) and 'redis_is_full'
  end

  local function apply(ending)
    local entry, origin = reservations.finish(ending.sequence, ending.slot, ending.unstarted)
    if not entry then return end
    for _, charge in ipairs(ending.charges or {}) do storage.add(charge) end
    actions[ending.action](ending, entry, origin)
    if ending.jobs or ending.batches then batches.enqueue_all(ending.jobs, ending.batches) end
  end

  local function clear_suspects()
    local cleared = {}
    for _, entry in ipairs(reservations.finished()) do
      if not still_suspect[entry] then cleared[#cleared + 1] = redis.sha1hex(entry) end
    end
    call_with_all('HDEL', key.crashes, cleared)
  end

  -- The notes under the uid of a withdrawn job may be those of a later job, so nothing that it reports or settles touches them.
  local function disregard(withdrawn, not_ended)
    local reports = as_map(request.progress)
    for _, uid in pairs(withdrawn) do reports[uid] = nil end
    request.progress = {}
    for uid, report in pairs(reports) do
      table.insert(request.progress, uid)
      table.insert(request.progress, report)
    end
    local function settled(sequence, slot)
      local place = deliveries.place(sequence, slot)
      local uid = withdrawn[place]
      if uid then not_ended[uid], withdrawn[place] = true, nil end
    end
    for _, group in ipairs(request.acks) do
      for _, slot in ipairs(group[2]) do settled(group[1], slot) end
    end
    for _, ending in ipairs(request.ends) do settled(ending.sequence, ending.slot) end
    deliveries.set_withdrawn(reservations.owned, withdrawn)
  end

  local function update_notes(not_ended)
    call_with_all('HSET', key.progress, request.progress)
    if not (exists.checkpoints or exists.progress or exists.cancelled or #request.progress > 0) then return end
    local ended = {}
    for _, uid in ipairs(cjson.decode(ARGV[request.ended])) do
      if not_ended[uid] then not_ended[uid] = nil else ended[#ended + 1] = uid end
    end
    notes.forget(ended)
  end

  -- Returns why each refused end was refused, by its index.
  function settle.all(withdrawn)
    local refusals, not_ended = {}, {}
    if withdrawn then disregard(withdrawn, not_ended) end
    for _, group in ipairs(request.acks) do ack_all(group[1], group[2]) end
    for index, ending in ipairs(request.ends) do
      local refusal = refusal_of(ending)
      if refusal then refusals[tostring(index)], not_ended[ending.uid] = refusal, true else apply(ending) end
    end
    if request.forward then call_with_all('LPUSH', KEYS[request.forward], forwarded) end
    if exists.crashes then clear_suspects() end
    update_notes(not_ended)
    return refusals
  end
end
