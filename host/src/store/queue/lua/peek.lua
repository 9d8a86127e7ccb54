-- Reads a stretch of the entries in one source, those that will run first at the start.
--
-- source           ready, stream, delayed, held, set_aside, processing or owned
-- consumer, owned  for the last of those
-- skip, after      where to go on from: how many have been read, and the position of the last
-- most             how many to read, which large entries make fewer
-- search           { text, digest }: return only entries with that text in them, or with that SHA-1
-- removals         for a search, the count that the last call gave
--
-- A search reads lists and `delayed` from the far end, where the loss of their first entries moves nothing. For each entry that was
-- removed from among the others since its last call, it goes back by one.
--
-- Returns { how many it read, the new `skip`, the last position, the count of removals,
--           { { entry, position, the uid that a worker gave it, its SHA-1 if it may have no uid }, … } }.
-- A position is a list's index, a due time, a stream's id, a lane and place, or SEQUENCE:SLOT.

local search, found, read, last = request.search, {}, 0, request.after
local removals = tonumber(meta.removals) or 0
if search and request.removals then request.skip = math.max(0, request.skip - (removals - request.removals)) end

-- Returns whether to stop.
local function visit(entry, position, spare_uid)
  read, last, budget.bytes = read + 1, position, budget.bytes - #entry
  if not search or string.find(entry, search.text, 1, true) or (search.digest and redis.sha1hex(entry) == search.text) then
    found[#found + 1] = { entry, tostring(position), spare_uid or '', opens_with_uid(entry) and '' or redis.sha1hex(entry) }
  end
  return read >= request.most or budget.bytes <= 0
end

-- Reaching an index takes time in step with its depth, so deep in a list, several are read at once.
local function from_list(name)
  local length, largest = call('LLEN', name), nil
  while request.skip + read < length do
    local skip = request.skip + read
    local step = math.min(math.min(skip, length - skip) / 2000, largest and budget.bytes / largest or 0, request.most - read - 1)
    local first = search and skip or math.max(length - skip - 1 - math.floor(step), 0)
    local entries = call('LRANGE', name, first, search and first + math.floor(step) or length - skip - 1)
    for i = 1, #entries do
      local index = search and i or #entries + 1 - i
      largest = math.max(largest or 1, #entries[index])
      if visit(entries[index], first + index - 1) then return end
    end
  end
end

local function one_by_one(read_next)
  repeat
    local entry, position = read_next()
  until not entry or visit(entry, position)
end

local readers = {
  ready = function() from_list(key.ready) end,
  set_aside = function() from_list(key.set_aside) end,
  processing = function() from_list(key.processing) end,
  delayed = function()
    one_by_one(function()
      local rank = request.skip + read
      return unpack(call(search and 'ZREVRANGE' or 'ZRANGE', key.delayed, rank, rank, 'WITHSCORES'))
    end)
  end,
  held = function()
    one_by_one(function()
      local member = call('ZRANGEBYLEX', key.held, last and '(' .. last .. '\255' or '-', '+', 'LIMIT', 0, 1)[1]
      local position = member and string.match(member, '^%Z*%z%Z*%z' .. string.rep('%d', 16))
      return member and string.sub(member, #position + 1), position
    end)
  end,
  stream = function()
    last = last or driver.cursor()
    one_by_one(function()
      local message = last and call('XRANGE', key.stream, '(' .. last, '+', 'COUNT', 1)[1]
      if message then return driver.entry_of(message), message[1] end
    end)
  end,
  owned = function()
    local owned, sequence, slot = KEYS[request.owned], string.match(last or '0:0', '(%d+):(%d+)')
    deliveries.each(owned, tonumber(sequence), tonumber(slot), function(sequence, slot, stored)
      local spare_uid = deliveries.spare_uid(request.consumer, sequence, slot)
      return visit(deliveries.entry(owned, sequence, slot, stored), deliveries.place(sequence, slot), spare_uid)
    end)
  end,
}

readers[request.source]()
return { read, request.skip + read, last and tostring(last) or false, removals, found }
