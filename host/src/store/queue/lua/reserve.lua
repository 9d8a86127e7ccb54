-- The half of an exchange that reserves jobs.
--
-- pulls       [{ gate, most, limits, since }, …]: gates to take held jobs from; `since` is when their handler was made
-- most        how many jobs to reserve in all, of which `most_ready` may come from `ready`
-- look_ahead  how many more to take from `ready`, which the worker expects to hold

local reserve = {}
do
  -- A job that is also promoted, looked up among the suspects, pulled or streamed costs Redis several times what others do.
  local PROMOTIONS_PER_CALL, MOST_BESIDE_SUSPECTS, MOST_PULLED, MOST_FROM_STREAM = 250, 250, 200, 400

  local function first_due()
    local score = call('ZRANGE', key.delayed, 0, 0, 'WITHSCORES')[2]
    return score and within_an_hour(tonumber(score) * 1000 - 0.01)
  end

  -- Moves due entries to `ready`. Returns when the next one is due.
  local function promote()
    local due = exists.delayed and first_due()
    if not due or due > now then return due end
    local most = math.min(PROMOTIONS_PER_CALL, call('ZCOUNT', key.delayed, '-inf', string.format('%.3f', now / 1000)))
    local entries = gather(most, function(rank) return call('ZRANGE', key.delayed, rank, rank)[1] end)
    if #entries > 0 then
      driver.append(entries)
      call('ZREMRANGEBYRANK', key.delayed, 0, #entries - 1)
    end
    return first_due()
  end

  local function pull_held(reply, delivery)
    -- Only a limit on concurrency needs to hear of a job's end.
    for _, pull in ipairs(request.pulls) do
      for _, limit in pairs(pull.limits) do
        delivery.permits, limit.since = delivery.permits or limit.concurrent ~= nil, pull.since
      end
    end
    for _, pull in ipairs(meta.paused and {} or request.pulls) do
      local most = math.min(pull.most, request.most - #delivery.entries, MOST_PULLED - #delivery.entries)
      local pulled, not_before = lanes.pull(pull.gate, pull.limits, most, delivery)
      reply.gates[pull.gate] = { pulled = pulled, next_turn = not_before }
    end
    driver.adopt(delivery.entries)
    reply.lanes = delivery.origins[1] and delivery.origins
    commit()
    for gate, state in pairs(reply.gates) do
      local turn = lanes.next_turn(gate)
      state.next_turn = turn and math.max(turn, state.next_turn)
      state.waiting = tonumber(call('HGET', key.gates, gate)) or 0
    end
  end

  local function take_ready(reply, most, delivery)
    if exists.crashes then most = math.min(most, MOST_BESIDE_SUSPECTS) end
    if driver ~= list then most = math.min(most, MOST_FROM_STREAM) end
    local taken, ids = driver.take(meta.paused and 0 or math.min(most, (queue_rate.allowance())))
    if queue_rate.rate then
      queue_rate.note_taken(#taken)
      reply.rate, reply.ready_at = queue_rate.rate, select(2, queue_rate.allowance())
    end
    for i, entry in ipairs(taken) do
      delivery.entries[#delivery.entries + 1] = entry
      delivery.ids[#delivery.entries] = ids[i]
    end
  end

  -- Returns the entries.
  function reserve.all(reply)
    local delivery = { at = now, entries = {}, origins = {}, ids = {}, permits = false }
    budget.renew()
    reply.next_due, reply.next_release = promote(), room.release()
    budget.renew()
    if #request.pulls > 0 then pull_held(reply, delivery) end
    -- One handler's large entries must not keep `ready` from being read.
    budget.renew()
    -- What was not pulled only for the limit on one call still comes before `ready`.
    local most = #delivery.entries == MOST_PULLED and 0 or math.min(request.most - #delivery.entries, request.most_ready)
    take_ready(reply, most + request.look_ahead, delivery)
    local entries = delivery.entries
    if #entries > 0 then reservations.save(request.sequence, delivery) end
    return entries
  end
end
