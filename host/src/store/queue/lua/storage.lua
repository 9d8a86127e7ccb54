-- What each handler's jobs keep in Redis. A charge is { handler, kind, bytes, at }, and one with negative bytes is a refund.
--
-- stored  handler → { jobs, results, checkpoints, letters, written_at }
--
-- `checkpoints` and `letters` are counts of bytes. `jobs` has bytes by when they are due, and `results` by when they expire, so that what
-- goes with no refund is not charged for ever: results expire, and jobs can be deleted, or taken by a PHP worker.

local storage = {}
do
  local JOBS_LAPSE_AFTER = 7 * 86400000
  local accounts, changed = {}, {}

  -- Coarser the further it is from now, which keeps the lists short.
  local function rounded_up(time)
    local grain = 1024
    while grain * 16 < math.abs(time - now) do grain = grain * 2 end
    return math.ceil(time / grain) * grain
  end

  -- A list of times and bytes, as a map, with nothing from `lapsed_at` or before.
  local function read_ledger(flat, lapsed_at)
    local ledger = {}
    for i = 1, #flat, 2 do
      local time = flat[i] < now and rounded_up(flat[i]) or flat[i]
      if flat[i] > lapsed_at then ledger[time] = (ledger[time] or 0) + flat[i + 1] end
    end
    return ledger
  end

  local function open(handler)
    if not accounts[handler] then
      local packed = exists.stored and call('HGET', key.stored, handler)
      local stored = packed and cmsgpack.unpack(packed) or { {}, {}, 0, 0, now }
      local account = { stored = stored, checkpoints = stored[3], letters = stored[4], totals = {} }
      -- At `idle_at` the queue had no job that was due, and at `empty_at` none at all.
      local jobs = stored[5] < (tonumber(meta.empty_at) or 0) and {} or stored[1]
      account.jobs = read_ledger(jobs, math.max(now - JOBS_LAPSE_AFTER, tonumber(meta.idle_at) or 0))
      account.results = read_ledger(stored[2], now)
      -- With no checkpoint left, whatever is still charged was swept or deleted.
      if not exists.checkpoints then account.checkpoints = 0 end
      if not exists.dead then account.letters = 0 end
      for _, kind in ipairs({ 'jobs', 'results' }) do
        account.totals[kind] = 0
        for _, bytes in pairs(account[kind]) do account.totals[kind] = account.totals[kind] + bytes end
      end
      accounts[handler] = account
    end
    return accounts[handler]
  end

  -- Returns how much it took, from the first times that a charge at `at` can have been rounded to.
  local function refund(ledger, bytes, at)
    local left = bytes
    while left > 0 do
      local first
      for time in pairs(ledger) do
        if time >= at and (not first or time < first) then first = time end
      end
      if not first then break end
      local taken = math.min(left, ledger[first])
      ledger[first], left = ledger[first] > taken and ledger[first] - taken or nil, left - taken
    end
    return bytes - left
  end

  function storage.add(charge)
    local account, kind, bytes = open(charge.handler), charge.kind, charge.bytes
    changed[charge.handler] = account
    if not account.totals[kind] then
      account[kind] = math.max(account[kind] + bytes, 0)
    elseif bytes < 0 then
      account.totals[kind] = account.totals[kind] - refund(account[kind], -bytes, charge.at)
    else
      local time = rounded_up(math.max(charge.at, now + 1))
      account[kind][time], account.totals[kind] = (account[kind][time] or 0) + bytes, account.totals[kind] + bytes
    end
  end

  -- The bytes in all, and those of them that will go by themselves.
  function storage.used(handler)
    local account = open(handler)
    return account.totals.jobs + account.totals.results + account.checkpoints + account.letters, account.totals.results
  end

  -- Why a handler may not keep `bytes` more, if it may not.
  function storage.refusal(handler, bytes, quota)
    local used, expiring = storage.used(handler)
    if bytes > 0 and used + bytes > quota then return used - expiring + bytes > quota and 'over_quota' or 'until_results_expire' end
  end

  local function flat(ledger)
    local list = {}
    for time, bytes in pairs(ledger) do list[#list + 1], list[#list + 2] = time, bytes end
    return list
  end

  on_commit(function()
    for handler, account in pairs(changed) do
      if storage.used(handler) == 0 then
        call('HDEL', key.stored, handler)
      else
        local stored = { flat(account.jobs), flat(account.results), account.checkpoints, account.letters, now }
        for i = #stored + 1, #account.stored do stored[i] = account.stored[i] end
        call('HSET', key.stored, handler, cmsgpack.pack(stored))
      end
    end
    changed = {}
  end)
end
