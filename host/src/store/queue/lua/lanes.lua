-- Held jobs. A lane is `GATE\0KEY`; the lanes of one gate take turns.
--
-- held   members `LANE\0PLACE ENTRY`, in lexical order
-- turns  members `GATE\0TIME PLACE KEY`: when each lane is next worth a look
-- lanes  lane → { waiting, turn }, with the state that limits.lua keeps
-- gates  gate → how many jobs wait in its lanes
--
-- The lane with the key `\1` holds no jobs. It has the state of the limits on its whole gate.

local PLACE_DIGITS, TIME_DIGITS = 16, 13
-- Places count up from here for the back of a lane, and down for its front.
local MIDDLE = 2 ^ 50
-- A lane may take this share of a large pull in one turn, which spares looking at a lane for every job.
local TURN_SHARE = 1 / 32

local open_lanes, changed_lanes, gate_changes, new_members, pulled_members = {}, {}, {}, {}, {}
local places_before, places_used = tonumber(meta.places) or 0, 0

local function next_place(sign)
  places_used = places_used + 1
  return MIDDLE + sign * (places_before + places_used)
end

local function open_lane(name)
  local lane = open_lanes[name]
  if not lane then
    local packed, cut = call('HGET', key.lanes, name), string.find(name, '\0', 1, true)
    local state = packed and cmsgpack.unpack(packed) or { waiting = 0, running = 0 }
    lane = { name = name, gate = string.sub(name, 1, cut - 1), key = string.sub(name, cut + 1), state = state }
    open_lanes[name] = lane
  end
  if not lane.changed then
    lane.changed, lane.old_turn = true, lane.state.turn
    changed_lanes[#changed_lanes + 1] = lane
  end
  return lane
end

local function whole_gate(gate)
  return open_lane(gate .. '\0\1')
end

local function change_waiting(lane, change)
  lane.state.waiting = lane.state.waiting + change
  gate_changes[lane.gate] = (gate_changes[lane.gate] or 0) + change
end

local function turn_time(turn)
  return tonumber(string.sub(turn, 1, TIME_DIGITS))
end

-- Sends a lane to the back of those due at `time`. One with no jobs comes up only to be forgotten.
local function set_turn(lane, time)
  local state = lane.state
  if state.waiting == 0 then time = recent_starts(state) > 0 and state.starts[#state.starts - 1] end
  state.turn = time and string.format('%013d%016d', time, next_place(1)) or nil
  gate_changes[lane.gate] = gate_changes[lane.gate] or 0
end

local function hold(name, entry, at_front)
  local lane = open_lane(name)
  change_waiting(lane, 1)
  if lane.state.waiting == 1 then set_turn(lane, now) end
  new_members[#new_members + 1] = '0'
  new_members[#new_members + 1] = name .. '\0' .. string.format('%016d', next_place(at_front and -1 or 1)) .. entry
end

-- Frees the permits of a job that came from a lane. One that never started gives `granted_at`.
local function leave_lane(name, permits, granted_at)
  local lane = open_lane(name)
  local own, shared = lane.state, whole_gate(lane.gate).state
  if permits then own.running, shared.running = math.max(own.running - 1, 0), math.max(shared.running - 1, 0) end
  if granted_at then
    refund_start(own, granted_at)
    refund_start(shared, granted_at)
  end
  if own.waiting > 0 and turn_time(own.turn) > now then set_turn(lane, now) end
end

local function entry_of(name, member)
  return string.sub(member, #name + PLACE_DIGITS + 2)
end

local function due_turns(gate, until_time, most)
  return call('ZRANGEBYLEX', key.turns, '[' .. gate .. '\0', '(' .. gate .. '\0' .. until_time, 'LIMIT', 0, most)
end

local function note_pulled(state, limit, pulled, permits)
  if permits then state.running = state.running + pulled end
  note_starts(state, limit.rate, pulled)
end

-- Moves up to `most` entries out of a gate's lanes, onto `entries`, noting the lane of each in `origins`.
-- Returns how many, and the time before which the gate's own limits allow no more. Call `write_lanes` first.
local function pull(wish, most, entries, origins, permits)
  local gate, limits, pulled = whole_gate(wish.gate), wish.limits, 0
  most = math.min(most, (allowance(gate.state, limits.in_all)))
  local turns = due_turns(wish.gate, string.format('%013d', now + 1), most)
  for index, turn in ipairs(turns) do
    if byte_budget <= 0 or pulled == most then break end
    local lane = open_lane(wish.gate .. '\0' .. string.sub(turn, #wish.gate + TIME_DIGITS + PLACE_DIGITS + 2))
    local share = math.floor(math.max((most - pulled) / (#turns - index + 1), most * TURN_SHARE, 1))
    share = math.min(share, most - pulled, lane.state.waiting, (allowance(lane.state, limits.per_key)))
    local members = gather(share, function(offset, asked)
      return call('ZRANGEBYLEX', key.held, '[' .. lane.name .. '\0', '(' .. lane.name .. '\1', 'LIMIT', offset, asked)
    end)
    for _, member in ipairs(members) do
      pulled_members[#pulled_members + 1] = member
      entries[#entries + 1] = entry_of(lane.name, member)
      origins[#entries] = lane.name
    end
    pulled = pulled + #members
    -- A count with no jobs behind it, as after someone deletes `held`, must not keep the lane due for ever.
    change_waiting(lane, share > 0 and #members == 0 and -lane.state.waiting or -#members)
    note_pulled(lane.state, limits.per_key, #members, permits)
    set_turn(lane, lane.state.waiting > 0 and select(2, allowance(lane.state, limits.per_key)))
  end
  note_pulled(gate.state, limits.in_all, pulled, permits)
  set_turn(gate)
  return pulled, select(2, allowance(gate.state, limits.in_all))
end

-- When a gate is next worth pulling from, or nil if none of its lanes has a turn.
local function next_turn(gate)
  local first = due_turns(gate, '\255', 1)[1]
  return first and turn_time(string.sub(first, #gate + 2))
end

local function write_lanes()
  local old_turns, new_turns, kept, gone = {}, {}, {}, {}
  for _, lane in ipairs(changed_lanes) do
    local state = lane.state
    if state.turn ~= lane.old_turn then
      old_turns[#old_turns + 1] = lane.old_turn and lane.gate .. '\0' .. lane.old_turn .. lane.key
      if state.turn then new_turns[#new_turns + 1], new_turns[#new_turns + 2] = '0', lane.gate .. '\0' .. state.turn .. lane.key end
    end
    if state.turn or state.running > 0 then
      kept[#kept + 1], kept[#kept + 2] = lane.name, cmsgpack.pack(state)
    else
      gone[#gone + 1] = lane.name
    end
    lane.changed = false
  end
  call_with_all('ZADD', key.held, new_members)
  call_with_all('ZREM', key.held, pulled_members)
  call_with_all('ZADD', key.turns, new_turns)
  call_with_all('ZREM', key.turns, old_turns)
  call_with_all('HSET', key.lanes, kept)
  call_with_all('HDEL', key.lanes, gone)
  changed_lanes, new_members, pulled_members = {}, {}, {}
end

local function finish_lanes()
  write_lanes()
  local held_change = 0
  for gate, change in pairs(gate_changes) do
    held_change = held_change + change
    local waiting = call('HINCRBY', key.gates, gate, whole(change))
    if not next_turn(gate) then
      call('HDEL', key.gates, gate)
    elseif waiting == change and change > 0 then
      -- Tells workers that there is a gate that they may not know of.
      count('gates_opened', 1)
    end
  end
  count('held', held_change)
  count('places', places_used)
end
