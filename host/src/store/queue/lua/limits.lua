-- Rate and concurrency limits, on a state { running, starts, window, since }.
--
-- `starts` lists, oldest first, when each group of recent starts leaves the window, and how many it has.

local limits = {}

-- A start that is granted now may happen up to a fiftieth of the window later, so it counts for that much longer.
local LEEWAY = 1.02

-- Rounding up to a hundredth keeps the list short. With the leeway, it costs at most 3% of the rate.
local function free_at(granted_at, window)
  local grain = math.ceil(window / 100)
  return math.ceil((granted_at + window * LEEWAY) / grain) * grain
end

-- Drops the starts that have left the window, and counts the rest.
function limits.recent_starts(state)
  local starts, kept, total = state.starts, 0, 0
  if not starts then return 0 end
  for i = 1, #starts, 2 do
    if starts[i] > now and starts[i + 1] > 0 then
      starts[kept + 1], starts[kept + 2] = starts[i], starts[i + 1]
      kept, total = kept + 2, total + starts[kept + 2]
    end
  end
  for i = #starts, kept + 1, -1 do starts[i] = nil end
  if total == 0 then state.starts = nil end
  return total
end

-- Brings recent starts under the limit now in force. None counts for another handler of the same name.
local function follow(state, limit)
  local starts, rate = state.starts, limit.rate
  if not rate or (state.since or limit.since) ~= limit.since then
    state.starts = nil
  elseif starts and state.window ~= rate.window then
    for i = 1, #starts, 2 do starts[i] = free_at(math.min(starts[i] - state.window * LEEWAY, now), rate.window) end
    state.window = rate.window
  end
  state.since = state.starts and limit.since
end

-- How many jobs may start now, and when to look again if that is none.
function limits.allowance(state, limit)
  follow(state, limit)
  local most, look_at = math.huge, now
  if limit.concurrent then
    most = limit.concurrent - state.running
    -- The end of a job brings this forward.
    if most <= 0 then look_at = now + 1000 end
  end
  if limit.rate then
    local left = limit.rate.starts - limits.recent_starts(state)
    most = math.min(most, left)
    -- The limit may be raised while no worker runs to review the lanes.
    if left <= 0 then look_at = math.max(look_at, math.min(state.starts[1], now + 10000)) end
  end
  return math.max(most, 0), look_at
end

function limits.note_starts(state, limit, started)
  local rate = limit.rate
  if not rate or started == 0 then return end
  local starts, time = state.starts or {}, free_at(now, rate.window)
  if starts[#starts - 1] == time then
    starts[#starts] = starts[#starts] + started
  else
    starts[#starts + 1], starts[#starts + 2] = time, started
  end
  state.starts, state.window, state.since = starts, rate.window, limit.since
end

-- Takes back a start that did not happen.
function limits.refund_start(state, granted_at)
  for i = 1, state.starts and #state.starts or 0, 2 do
    if state.starts[i] == free_at(granted_at, state.window) and state.starts[i + 1] > 0 then
      state.starts[i + 1] = state.starts[i + 1] - 1
      return
    end
  end
end
