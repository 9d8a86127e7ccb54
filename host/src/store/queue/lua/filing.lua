-- Puts entries into the queue. `file` collects the due ones, and `finish_filing` writes them together.

local due_entries = {}

-- `job` has the blob `entry`, and may have `delay` or `at`, in milliseconds.
local function file(job)
  local entry, at = ARGV[job.entry], job.at or now + (job.delay or 0)
  if at <= now then
    due_entries[#due_entries + 1] = entry
    return
  end
  -- Identical members would merge into one job. Trailing space tells them apart and is still the same JSON.
  local score = string.format('%.3f', at / 1000)
  while call('ZADD', key.delayed, 'NX', score, entry) == 0 do
    entry = entry .. ' '
  end
  exists.delayed = true
end

local function finish_filing()
  driver.append(due_entries)
  due_entries = {}
end
