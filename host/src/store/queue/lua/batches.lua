-- Batches of jobs.
--
-- batches      id → JSON { id, total, done, failed, open, created_at, finished_at }
-- batch_thens  id → the entry to push at the end, cut where the counts go
-- batch_order  ids by the time they finished; unfinished ones come after all of those

local KEEP_FINISHED, MOST_FINISHED, UNFINISHED = 86400000, 10000, 2 ^ 45
local changed_batches = {}

local function find_batch(id)
  if not changed_batches[id] then
    local stored = call('HGET', key.batches, id)
    changed_batches[id] = stored and cjson.decode(stored) or nil
  end
  return changed_batches[id]
end

local function count_in_batch(id, figure)
  local batch = id and find_batch(id)
  if batch then batch[figure] = batch[figure] + 1 end
end

-- Files `jobs`. Each of `batches` is { id, open, head, tail, delay }, and is started if it is new.
-- Returns, for each job that was a duplicate, its index and the uid of the job that has its key.
local function file_all(jobs, batches)
  for _, wish in ipairs(batches or {}) do
    if not find_batch(wish.id) then
      call('ZADD', key.batch_order, whole(UNFINISHED + now), wish.id)
      changed_batches[wish.id] = { id = wish.id, total = 0, done = 0, failed = 0, created_at = now }
      if wish.head then
        call('HSET', key.batch_thens, wish.id, cmsgpack.pack({ ARGV[wish.head], ARGV[wish.tail], wish.delay }))
      end
    end
    changed_batches[wish.id].open = wish.open
  end
  local duplicates = {}
  for index, job in ipairs(jobs or {}) do
    local holder = file(job)
    if holder then duplicates[#duplicates + 1] = { index - 1, holder } else count_in_batch(job.batch, 'total') end
  end
  return duplicates
end

local function forget_old_batch()
  local oldest = call('ZRANGE', key.batch_order, 0, 0, 'WITHSCORES')
  local finished_at = tonumber(oldest[2]) or UNFINISHED
  if finished_at < now - KEEP_FINISHED or (finished_at < now and call('ZCARD', key.batch_order) > MOST_FINISHED) then
    call('HDEL', key.batches, oldest[1])
    call('ZREM', key.batch_order, oldest[1])
  end
end

-- Call it before `finish_filing`.
local function finish_batches()
  for id, batch in pairs(changed_batches) do
    if not batch.open and not batch.finished_at and batch.done + batch.failed >= batch.total then
      batch.finished_at = now
      local packed = call('HGET', key.batch_thens, id)
      if packed then
        local head, tail, delay = unpack(cmsgpack.unpack(packed))
        file_at(head .. '"total":' .. whole(batch.total) .. ',"failed":' .. whole(batch.failed) .. ',' .. tail, now + (delay or 0))
        call('HDEL', key.batch_thens, id)
      end
      forget_old_batch()
      forget_old_batch()
      call('ZADD', key.batch_order, whole(now), id)
    end
    call('HSET', key.batches, id, cjson.encode(batch))
  end
end
