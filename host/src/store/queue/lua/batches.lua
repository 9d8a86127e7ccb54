-- Batches of jobs.
--
-- batches      id → JSON { id, total, done, failed, open, created_at, finished_at }
-- batch_thens  id → the entry to push at the end, cut where the counts go
-- batch_order  ids by the time they finished; unfinished ones come after all of those

local batches = {}
do
  local KEEP_FINISHED, MOST_FINISHED, UNFINISHED = 86400000, 10000, 2 ^ 45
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
    call('ZADD', key.batch_order, whole(UNFINISHED + now), new.id)
    changed[new.id] = { id = new.id, total = 0, done = 0, failed = 0, created_at = now }
    if new.head then call('HSET', key.batch_thens, new.id, cmsgpack.pack({ ARGV[new.head], ARGV[new.tail], new.delay })) end
    if new.charge then storage.add(new.charge) end
  end

  -- Enqueues `jobs`. Each of `given` is a batch, { id, open, head, tail, delay, charge }, and is started if it is new.
  -- Returns, for each job that was a duplicate, its index and the uid of the job that has its key.
  function batches.enqueue_all(jobs, given)
    for _, batch in ipairs(given or {}) do
      if not find(batch.id) then start(batch) end
      changed[batch.id].open = batch.open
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
      local head, tail, delay = unpack(cmsgpack.unpack(packed))
      local counts = '"total":' .. whole(batch.total) .. ',"failed":' .. whole(batch.failed) .. ','
      enqueue.at(head .. counts .. tail, now + (delay or 0))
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
