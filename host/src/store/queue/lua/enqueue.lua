-- Puts entries into the queue.

local enqueue = {}
do
  local due_entries = {}

  function enqueue.at(entry, time)
    if time <= now then
      due_entries[#due_entries + 1] = entry
      return
    end
    -- Identical members would merge into one job. Trailing space tells them apart and is still the same JSON.
    local score = string.format('%.3f', time / 1000)
    while call('ZADD', key.delayed, 'NX', score, entry) == 0 do
      entry = entry .. ' '
    end
    exists.delayed = true
  end

  -- `job` has the blob `entry`, and may have `delay` or `at` in milliseconds, a `charge`, and a `unique` key with its `uid`.
  -- If another job has that key, nothing is added, and that job's uid is returned.
  function enqueue.job(job)
    if job.unique and call('HSETNX', key.unique, job.unique, job.uid) == 0 then
      local holder = call('HGET', key.unique, job.unique)
      if not call('ZSCORE', key.cancelled, holder) then return holder end
      call('HSET', key.unique, job.unique, job.uid)
    end
    if job.charge then storage.add(job.charge) end
    enqueue.at(ARGV[job.entry], job.at or now + (job.delay or 0))
  end

  on_commit(function()
    driver.append(due_entries)
    due_entries = {}
  end)
end
