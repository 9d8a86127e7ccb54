-- Held jobs. A lane is `GATE\0KEY`; the lanes of one gate take turns.
--
-- held   members `LANE\0PLACE ENTRY`, in lexical order
-- turns  members `GATE\0TIME PLACE KEY`: when each lane is next worth a look
-- lanes  lane → { waiting, turn }
-- gates  gate → how many jobs wait in its lanes

local PLACE_DIGITS, TIME_DIGITS = 16, 13
-- Places count up from here for the back of a lane, and down for its front.
local MIDDLE = 2 ^ 50

local touched, gate_changes, new_members = {}, {}, {}
local places_used = 0

local function next_place(sign)
  places_used = places_used + 1
  return string.format('%016.0f', MIDDLE + sign * ((tonumber(meta.places) or 0) + places_used))
end

local function open_lane(name)
  local lane = touched[name]
  if not lane then
    local packed = call('HGET', key.lanes, name)
    lane = packed and cmsgpack.unpack(packed) or { waiting = 0 }
    touched[name] = lane
  end
  return lane
end

local function split_lane(name)
  local cut = string.find(name, '\0', 1, true)
  return string.sub(name, 1, cut - 1), string.sub(name, cut + 1)
end

local function change_waiting(name, lane, change)
  local gate = split_lane(name)
  lane.waiting = lane.waiting + change
  gate_changes[gate] = (gate_changes[gate] or 0) + change
end

-- Sends a lane to the back of those due at `time`, or with no time, out of the rotation.
local function set_turn(name, lane, time)
  local gate, lane_key = split_lane(name)
  if lane.turn then call('ZREM', key.turns, gate .. '\0' .. lane.turn .. lane_key) end
  lane.turn = time and string.format('%013.0f', time) .. next_place(1)
  if time then call('ZADD', key.turns, 0, gate .. '\0' .. lane.turn .. lane_key) end
end

local function hold(name, entry, at_front)
  local lane = open_lane(name)
  if lane.waiting == 0 then set_turn(name, lane, now) end
  change_waiting(name, lane, 1)
  new_members[#new_members + 1] = '0'
  new_members[#new_members + 1] = name .. '\0' .. next_place(at_front and -1 or 1) .. entry
end

local function write_holds()
  call_with_all('ZADD', key.held, new_members)
  new_members = {}
end

local function read_lane(name, offset, most)
  return call('ZRANGEBYLEX', key.held, '[' .. name .. '\0', '(' .. name .. '\1', 'LIMIT', offset, most)
end

local function entry_of(name, member)
  return string.sub(member, #name + PLACE_DIGITS + 2)
end

-- Moves up to `most` entries out of a gate's lanes, onto `entries`, noting the lane of each in `origins`.
local function pull(gate, most, entries, origins)
  local turns = call('ZRANGEBYLEX', key.turns, '[' .. gate .. '\0',
    '(' .. gate .. '\0' .. string.format('%013.0f', now + 1), 'LIMIT', 0, most)
  local pulled = 0
  for index, turn in ipairs(turns) do
    if byte_budget <= 0 then break end
    local name = gate .. '\0' .. string.sub(turn, #gate + TIME_DIGITS + PLACE_DIGITS + 2)
    local lane = open_lane(name)
    local share = math.min(math.floor((most - pulled) / (#turns - index + 1)), lane.waiting)
    local members = gather(share, function(offset, asked) return read_lane(name, offset, asked) end)
    for _, member in ipairs(members) do
      entries[#entries + 1] = entry_of(name, member)
      origins[#entries] = name
    end
    if #members > 0 then
      local last_place = string.sub(members[#members], 1, #name + PLACE_DIGITS + 1)
      call('ZREMRANGEBYLEX', key.held, '[' .. name .. '\0', '(' .. last_place .. '\255')
    end
    pulled = pulled + #members
    change_waiting(name, lane, -#members)
    set_turn(name, lane, lane.waiting > 0 and now or nil)
  end
  return pulled
end

-- When a gate is next worth pulling from, or nil if it has no lanes.
local function next_turn(gate)
  local first = call('ZRANGEBYLEX', key.turns, '[' .. gate .. '\0', '(' .. gate .. '\1', 'LIMIT', 0, 1)[1]
  return first and tonumber(string.sub(first, #gate + 2, #gate + 1 + TIME_DIGITS))
end

local function finish_lanes()
  write_holds()
  for name, lane in pairs(touched) do
    if lane.turn then
      call('HSET', key.lanes, name, cmsgpack.pack(lane))
    else
      call('HDEL', key.lanes, name)
    end
  end
  local held_change = 0
  for gate, change in pairs(gate_changes) do
    held_change = held_change + change
    local waiting = call('HINCRBY', key.gates, gate, change)
    if not next_turn(gate) then
      call('HDEL', key.gates, gate)
    elseif waiting == change then
      -- Tells workers that there is a gate that they may not know of.
      count('gates_opened', 1)
    end
  end
  count('held', held_change)
  count('places', places_used)
end
