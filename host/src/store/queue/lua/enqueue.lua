-- Puts entries into the queue.

local enqueue = {}
do
  local due_entries, old_results = {}, {}

  -- A new number each time, in spaces and tabs.
  local function unique_padding()
    count('twins', 1)
    local padding, number = '', tonumber(meta.twins)
    while number > 0 do padding, number = padding .. (number % 2 == 1 and ' ' or '\t'), math.floor(number / 2) end
    return padding
  end

  function enqueue.at(entry, time)
    if time <= now then
      due_entries[#due_entries + 1] = entry
      return
    end
    -- Identical members would merge into one job. Trailing space tells them apart and is still the same JSON.
    local score, member = string.format('%.3f', time / 1000), entry
    while call('ZADD', key.delayed, 'NX', score, member) == 0 do member = entry .. unique_padding() end
    exists.delayed = true
  end

  -- `job` has the blob `entry`, and may have `delay` or `at` in milliseconds, a `charge`, and a `unique` key with its `uid`.
  -- `result` is the key where an earlier job with its uid may have left one.
  -- If another job has that key, nothing is added, and that job's uid is returned.
  function enqueue.job(job)
    if job.unique and call('HSETNX', key.unique, job.unique, job.uid) == 0 then
      local holder = call('HGET', key.unique, job.unique)
      -- A mark with no lease is from a cancel by 0.1.0, which left the job in the queue.
      if not call('ZSCORE', key.cancelled, holder) or call('ZSCORE', key.cancel_leases, holder) then return holder end
      call('HSET', key.unique, job.unique, job.uid)
    end
    old_results[#old_results + 1] = KEYS[job.result]
    if job.charge then storage.add(job.charge) end
    enqueue.at(ARGV[job.entry], job.at or now + (job.delay or 0))
  end

  on_commit(function()
    driver.append(due_entries)
    for _, result in ipairs(old_results) do call('DEL', result) end
    due_entries, old_results = {}, {}
  end)
end
