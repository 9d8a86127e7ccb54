-- What the last end of a job does, whether a worker settles it or a cancel withdraws it.

local endings = {}
do
  local totals = {}

  function endings.count(total, jobs)
    totals[total] = (totals[total] or 0) + jobs
  end

  -- `ending` has the job's `uid`, and may have its `batch`, its `unique` key and a `result`.
  function endings.apply(ending, total, in_batch)
    if total then endings.count(total, 1) end
    batches.count_in(ending.batch, in_batch)
    if ending.unique and call('HGET', key.unique, ending.unique) == ending.uid then
      call('HDEL', key.unique, ending.unique)
    end
    local result = ending.result
    if result then call('SET', KEYS[result.key], ARGV[result.value], 'PX', whole(result.keep)) end
  end

  function endings.cancel(ending)
    endings.apply(ending, 'cancelled', 'failed')
    marks.confirm(ending.uid)
  end

  on_commit(function()
    for name, change in pairs(totals) do count(name, change) end
    totals = {}
  end)
end
