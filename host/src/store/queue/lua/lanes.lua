-- Held jobs. A lane is `GATE\0KEY`; the lanes of one gate take turns.
--
-- held   members `LANE\0PLACE ENTRY`, in lexical order
-- turns  members `GATE\0TIME PLACE KEY`: when each lane is next worth a look
-- lanes  lane → { waiting, largest, turn, refused, charged_until }, with the state that limits.lua keeps
-- gates  gate → how many jobs wait in its lanes
--
-- Two lanes hold no jobs, only the state of limits: `\1` for those on the whole gate, and `\2` for the operator's rate.
-- A class with limits of its own has the gate `handler:NAME:CLASS`, and its jobs count in the lanes of `handler:NAME` too.

local lanes = {}
do
  local PLACE_DIGITS, TIME_DIGITS = 16, 13
  -- Places count up from here for the back of a lane, and down for its front.
  local MIDDLE = 2 ^ 50
  -- A lane may take this share of a large pull in one turn, which spares looking at a lane for every job.
  local TURN_SHARE = 1 / 32
  -- Keys of a shorter window are forgotten before they could fill Redis.
  local BYTES_PER_KEY, CHARGED_WINDOWS_FROM = 500, 60000

  local opened, changed, gate_changes, new_gates, new_members, pulled_members = {}, {}, {}, {}, {}, {}
  local places_used, gates_opened, has_put_back = 0, 0, false

  local function next_place(sign)
    places_used = places_used + 1
    return MIDDLE + sign * ((tonumber(meta.places) or 0) + places_used)
  end

  local function open(name)
    local lane = opened[name]
    if not lane then
      local packed, cut = call('HGET', key.lanes, name), string.find(name, '\0', 1, true)
      local state = packed and cmsgpack.unpack(packed) or { waiting = 0, running = 0 }
      lane = { name = name, gate = string.sub(name, 1, cut - 1), key = string.sub(name, cut + 1), state = state }
      opened[name] = lane
    end
    if not lane.changed then
      lane.changed, lane.old_turn = true, lane.state.turn
      changed[#changed + 1] = lane
    end
    return lane
  end

  function lanes.parent_of(gate)
    return string.match(gate, '^(handler:[^:]*):') or gate
  end

  -- The lanes that keep the limits on a whole gate, by the name of the limit.
  local function keepers_of(gate)
    local parent = lanes.parent_of(gate)
    return { in_all = open(parent .. '\0\1'), ceiling = open(parent .. '\0\2'), class = gate ~= parent and open(gate .. '\0\1') or nil }
  end

  local function keeper_of_key(lane)
    return open(lanes.parent_of(lane.gate) .. '\0' .. lane.key)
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
    if state.waiting == 0 then time = limits.recent_starts(state) > 0 and state.starts[#state.starts - 1] end
    state.turn = time and string.format('%013d%016d', time, next_place(1)) or nil
    gate_changes[lane.gate] = gate_changes[lane.gate] or 0
  end

  local function bring_forward(lane)
    if lane.state.waiting > 0 and turn_time(lane.state.turn) > now then set_turn(lane, now) end
  end

  function lanes.hold(name, entry, at_front)
    local lane = open(name)
    change_waiting(lane, 1)
    local state = lane.state
    has_put_back = has_put_back or at_front
    if state.waiting == 1 then set_turn(lane, now) end
    state.largest = state.waiting == 1 and #entry or state.largest and math.max(state.largest, #entry)
    new_members[#new_members + 1] = '0'
    new_members[#new_members + 1] = name .. '\0' .. string.format('%016d', next_place(at_front and -1 or 1)) .. entry
  end

  -- `position` is a member's lane and place. Returns whether the entry was still there.
  function lanes.remove(position, entry)
    if call('ZREM', key.held, position .. entry) == 0 then return false end
    local lane = open(string.sub(position, 1, -PLACE_DIGITS - 2))
    change_waiting(lane, -1)
    if lane.state.waiting == 0 then set_turn(lane) end
    return true
  end

  -- Frees the permits of a job that came from a lane. One that never started gives `granted_at`.
  function lanes.leave(name, permits, granted_at)
    local lane = open(name)
    local keepers = keepers_of(lane.gate)
    keepers.per_key = keeper_of_key(lane)
    for _, keeper in pairs(keepers) do
      if permits then keeper.state.running = math.max(keeper.state.running - 1, 0) end
      if granted_at then limits.refund_start(keeper.state, granted_at) end
    end
    for refused in pairs(keepers.per_key.state.refused or {}) do bring_forward(open(refused)) end
    keepers.per_key.state.refused = nil
    bring_forward(lane)
    bring_forward(keepers.per_key)
  end

  local function due_turns(gate, until_time, most)
    return call('ZRANGEBYLEX', key.turns, '[' .. gate .. '\0', '(' .. gate .. '\0' .. until_time, 'LIMIT', 0, most)
  end

  local function lane_of(gate, turn)
    return open(gate .. '\0' .. string.sub(turn, #gate + TIME_DIGITS + PLACE_DIGITS + 2))
  end

  -- Makes up to `most` lanes due now, of those whose turns come after `after`. Returns the last turn, and how many are left.
  function lanes.review(gate, after, most)
    local last = '(' .. gate .. '\1'
    after = after or gate .. '\0' .. string.format('%013d', now + 1)
    for _, turn in ipairs(call('ZRANGEBYLEX', key.turns, '(' .. after, last, 'LIMIT', 0, most)) do
      lane_of(gate, turn).state.turn, after = string.format('%013d%016d', now, next_place(1)), turn
    end
    return after, call('ZLEXCOUNT', key.turns, '(' .. after, last)
  end

  local function note_pulled(keeper, limit, pulled, permits)
    if permits then keeper.state.running = keeper.state.running + pulled end
    limits.note_starts(keeper.state, limit, pulled)
  end

  -- A key is remembered until its starts lapse, and the handler's own jobs may have made it up.
  local function charge_for_key(lane, expiry)
    local handler, before = string.match(lane.gate, '^handler:([^:]*)'), lane.state.charged_until
    if expiry == before or not handler then return end
    local charge = { handler = handler, kind = 'results', bytes = -BYTES_PER_KEY - 2 * #lane.key, at = before }
    if before and before > now then storage.add(charge) end
    charge.bytes, charge.at, lane.state.charged_until = -charge.bytes, expiry, expiry
    if expiry then storage.add(charge) end
  end

  -- Returns how many it moved.
  local function pull_from_lane(lane, share, limit, delivery)
    local keeper = keeper_of_key(lane)
    share = math.min(share, lane.state.waiting, (limits.allowance(keeper.state, limit)))
    local first, past_last = '[' .. lane.name .. '\0', '(' .. lane.name .. '\1'
    local members = gather_in_runs(share, lane.state.largest or math.huge, function(offset, count)
      return call('ZRANGEBYLEX', key.held, first, past_last, 'LIMIT', offset, count)
    end)
    for _, member in ipairs(members) do
      pulled_members[#pulled_members + 1] = member
      delivery.entries[#delivery.entries + 1] = string.sub(member, #lane.name + PLACE_DIGITS + 2)
      delivery.origins[#delivery.entries] = lane.name
    end
    -- A count with no jobs behind it, as after someone deletes `held`, must not keep the lane due for ever.
    change_waiting(lane, share > 0 and #members == 0 and -lane.state.waiting or -#members)
    note_pulled(keeper, limit, #members, delivery.permits)
    local allowed, look_at = limits.allowance(keeper.state, limit)
    set_turn(lane, look_at)
    if keeper ~= lane then
      if keeper.state.waiting == 0 then set_turn(keeper) end
      if allowed == 0 and lane.state.waiting > 0 then
        keeper.state.refused = keeper.state.refused or {}
        keeper.state.refused[lane.name] = true
      end
    end
    return #members
  end

  -- How many jobs a gate's own limits allow, and when to look again if that is none.
  local function allowance(keepers, given)
    local most, look_at = math.huge, now
    for name, keeper in pairs(keepers) do
      local allowed, time = limits.allowance(keeper.state, given[name])
      most, look_at = math.min(most, allowed), math.max(look_at, time)
    end
    return most, look_at
  end

  -- Moves up to `most` entries out of a gate's lanes, onto `delivery`. Commit first.
  -- Returns how many, and the time before which the gate's own limits allow no more.
  function lanes.pull(gate, given, most, delivery)
    local keepers, pulled = keepers_of(gate), 0
    most = math.min(most, (allowance(keepers, given)))
    local turns = due_turns(gate, string.format('%013d', now + 1), most)
    for index, turn in ipairs(turns) do
      if budget.bytes <= 0 or pulled == most then break end
      local lane = lane_of(gate, turn)
      local share = math.floor(math.max((most - pulled) / (#turns - index + 1), most * TURN_SHARE, 1))
      if lane.key ~= '\1' and lane.key ~= '\2' then
        pulled = pulled + pull_from_lane(lane, math.min(share, most - pulled), given.per_key, delivery)
      end
    end
    for name, keeper in pairs(keepers) do
      note_pulled(keeper, given[name], pulled, delivery.permits and name ~= 'ceiling')
      set_turn(keeper)
    end
    return pulled, select(2, allowance(keepers, given))
  end

  -- When a gate is next worth pulling from, or nil if none of its lanes has a turn.
  function lanes.next_turn(gate)
    local first = due_turns(gate, '\255', 1)[1]
    return first and turn_time(string.sub(first, #gate + 2))
  end

  function lanes.write_members()
    call_with_all('ZADD', key.held, new_members)
    call_with_all('ZREM', key.held, pulled_members)
    new_members, pulled_members = {}, {}
  end

  local function write_lanes()
    local old_turns, new_turns, kept, gone = {}, {}, {}, {}
    for _, lane in ipairs(changed) do
      local state = lane.state
      charge_for_key(lane, state.starts and state.window >= CHARGED_WINDOWS_FROM and state.starts[#state.starts - 1] or nil)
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
    call_with_all('ZADD', key.turns, new_turns)
    call_with_all('ZREM', key.turns, old_turns)
    call_with_all('HSET', key.lanes, kept)
    call_with_all('HDEL', key.lanes, gone)
    changed = {}
  end

  -- `gates_opened` tells workers that there is a gate that they may not know of. One that closes in the same call is no news.
  local function write_gates()
    local held_change, opened_change = 0, 0
    for gate, change in pairs(gate_changes) do
      held_change = held_change + change
      local waiting = call('HINCRBY', key.gates, gate, whole(change))
      if not lanes.next_turn(gate) then call('HDEL', key.gates, gate) end
      local is_new = waiting > 0 and (new_gates[gate] or waiting == change)
      opened_change = opened_change + (is_new and 1 or 0) - (new_gates[gate] and 1 or 0)
      new_gates[gate] = is_new
    end
    count('held', held_change)
    count('gates_opened', opened_change)
    gates_opened, gate_changes = gates_opened + opened_change, {}
  end

  -- A worker knows the gates that it holds jobs at. One that it puts a job back at, it may have seen empty and forgotten.
  function lanes.gates_knowingly_opened()
    return has_put_back and 0 or gates_opened
  end

  on_commit(function()
    lanes.write_members()
    write_lanes()
    write_gates()
    count('places', places_used)
    places_used = 0
  end)
end
