-- Batches of jobs.
--
-- batches      id → JSON { id, total, done, failed, open, unpushed, created_at, finished_at }
-- batch_thens  id → the entry to push at the end, cut where the counts go
-- batch_order  ids by the time they finished; then unfinished ones; then open ones, by when their next jobs are owed

local batches = {}
do
  local KEEP_FINISHED, MOST_FINISHED, UNFINISHED, OPEN = 86400000, 10000, 2 ^ 45, 2 ^ 46
  local NEXT_JOBS_WITHIN = 20000
  local changed = {}

  local function find(id)
    if not changed[id] then
      local stored = call('HGET', key.batches, id)
      changed[id] = stored and cjson.decode(stored) or nil
    end
    return changed[id]
  end

  function batches.count_in(id, figure)
    local batch = id and find(id)
    if batch then batch[figure] = batch[figure] + 1 end
  end

  local function start(new)
    changed[new.id] = { id = new.id, total = 0, done = 0, failed = 0, created_at = now }
    if new.head then
      call('HSET', key.batch_thens, new.id, cmsgpack.pack({ ARGV[new.head], ARGV[new.tail], new.delay or 0, new.at }))
    end
    if new.charge then storage.add(new.charge) end
  end

  local function set_open(batch, is_open)
    batch.open = is_open
    call('ZADD', key.batch_order, whole(is_open and OPEN + now + NEXT_JOBS_WITHIN or UNFINISHED + batch.created_at), batch.id)
  end

  function batches.is_closed(id)
    return find(id) and not find(id).open
  end

  -- The jobs that a producer never came back to push count as failed, so that the batch can end.
  function batches.close_abandoned()
    if not exists.batch_order then return end
    for _, id in ipairs(call('ZRANGEBYSCORE', key.batch_order, whole(OPEN), whole(OPEN + now), 'LIMIT', 0, 4)) do
      local batch = find(id) or { id = id, total = 0, done = 0, failed = 0, unpushed = 0, created_at = now }
      batch.total, batch.failed, changed[id] = batch.total + batch.unpushed, batch.failed + batch.unpushed, batch
      set_open(batch, false)
    end
  end

  -- Enqueues `jobs`. Each of `given` is a batch, { id, unpushed, head, tail, delay, at, charge }, and is started if it is new.
  -- Returns, for each job that was a duplicate, its index and the uid of the job that has its key.
  function batches.enqueue_all(jobs, given)
    for _, batch in ipairs(given or {}) do
      if not find(batch.id) then start(batch) end
      changed[batch.id].unpushed = batch.unpushed
      set_open(changed[batch.id], batch.unpushed > 0)
    end
    local duplicates = {}
    for index, job in ipairs(jobs or {}) do
      local holder = enqueue.job(job)
      if holder then duplicates[#duplicates + 1] = { index - 1, holder } else batches.count_in(job.batch, 'total') end
    end
    return duplicates
  end

  local function forget_oldest()
    local oldest = call('ZRANGE', key.batch_order, 0, 0, 'WITHSCORES')
    local finished_at = tonumber(oldest[2]) or UNFINISHED
    if finished_at < now - KEEP_FINISHED or (finished_at < now and call('ZCARD', key.batch_order) > MOST_FINISHED) then
      call('HDEL', key.batches, oldest[1])
      call('ZREM', key.batch_order, oldest[1])
    end
  end

  local function finish(batch)
    batch.finished_at = now
    local packed = call('HGET', key.batch_thens, batch.id)
    if packed then
      local head, tail, delay, at = unpack(cmsgpack.unpack(packed))
      local counts = '"total":' .. whole(batch.total) .. ',"failed":' .. whole(batch.failed) .. ','
      enqueue.at(head .. counts .. tail, at or now + (delay or 0))
      call('HDEL', key.batch_thens, batch.id)
    end
    forget_oldest()
    forget_oldest()
    call('ZADD', key.batch_order, whole(now), batch.id)
  end

  on_commit(function()
    for id, batch in pairs(changed) do
      if not batch.open and not batch.finished_at and batch.done + batch.failed >= batch.total then finish(batch) end
      call('HSET', key.batches, id, cjson.encode(batch))
    end
    changed = {}
  end)
end
