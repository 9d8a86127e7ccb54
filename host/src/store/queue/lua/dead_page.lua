-- Reads a page of dead letters in the order of their deaths. Letters may come and go between pages.
--
-- after         { time, id } of the last letter seen, if any
-- newest_first  the direction
-- most          the size of the page, which large letters make smaller
--
-- Returns { { id, time, letter, size of the entry }, … }.

local range = request.newest_first and 'ZREVRANGE' or 'ZRANGE'

-- The rank of the first letter past `after`, which may itself be gone.
local function start()
  local after = request.after
  if not after then return 0 end
  local time = whole(after.time)
  local low = request.newest_first and call('ZCOUNT', key.dead_order, '(' .. time, '+inf')
    or call('ZCOUNT', key.dead_order, '-inf', '(' .. time)
  local high = low + call('ZCOUNT', key.dead_order, time, time)
  -- Redis orders ties by their bytes, and Lua's `<` by the locale.
  local function is_past(id)
    for i = 1, math.max(#id, #after.id) do
      local ours, theirs = string.byte(id, i) or -1, string.byte(after.id, i) or -1
      if ours ~= theirs then return (ours < theirs) == request.newest_first end
    end
    return false
  end
  while low < high do
    local middle = math.floor((low + high) / 2)
    if is_past(call(range, key.dead_order, middle, middle)[1]) then high = middle else low = middle + 1 end
  end
  return low
end

local first, page = start(), {}
local found = call(range, key.dead_order, first, first + request.most - 1, 'WITHSCORES')
for i = 1, #found, 2 do
  if budget.bytes <= 0 then break end
  local letter = call('HGET', key.dead, found[i])
  budget.bytes = budget.bytes - #letter
  page[#page + 1] = { found[i], tonumber(found[i + 1]), letter, call('HSTRLEN', key.dead_entries, found[i]) }
end
return page
