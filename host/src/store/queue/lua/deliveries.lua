-- Reads what a consumer has reserved. A delivery is the entries that one exchange gave it. `owned` is the consumer's hash:
--
-- SEQUENCE  the delivery of the exchange with this number: { at, entries, origins, ids, permits }
--           A settled slot holds false, and a large entry's holds its size. `origins` has the lane of each entry that came
--           from one, and `ids` the id of each that came from a stream.
-- SEQUENCE:SLOT  a large entry of that delivery
-- SEQUENCE:ends  { count, first, last } of a delivery of which nothing is settled yet
-- sequence  the number of the last exchange
-- reply     its reply, less the entries, for a consumer that asks again
-- withdrawn  SEQUENCE:SLOT → uid, as JSON, of the jobs that a cancel took from it and that it has yet to settle

local deliveries = {}

-- Oldest first.
function deliveries.sequences(owned)
  local sequences = {}
  for _, field in ipairs(call('HKEYS', owned)) do sequences[#sequences + 1] = tonumber(field) end
  table.sort(sequences)
  return sequences
end

function deliveries.place(sequence, slot)
  return whole(sequence) .. ':' .. slot
end

function deliveries.withdrawn(owned)
  return cjson.decode(call('HGET', owned, 'withdrawn') or '{}')
end

function deliveries.set_withdrawn(owned, withdrawn)
  return next(withdrawn) and call('HSET', owned, 'withdrawn', cjson.encode(withdrawn)) or call('HDEL', owned, 'withdrawn')
end

function deliveries.entry(owned, sequence, slot, stored)
  return type(stored) == 'number' and call('HGET', owned, deliveries.place(sequence, slot)) or stored
end

-- The uid of an entry that came without one. `Token::spare_uid` makes the same.
function deliveries.spare_uid(consumer, sequence, slot)
  return consumer .. string.format('%012x%04x', sequence, slot)
end

-- Calls `visit` with the sequence, slot and stored entry of each reservation after those given, until it returns true.
function deliveries.each(owned, after_sequence, after_slot, visit)
  for _, sequence in ipairs(deliveries.sequences(owned)) do
    local entries = sequence >= after_sequence and cmsgpack.unpack(call('HGET', owned, whole(sequence))).entries or {}
    for slot = sequence == after_sequence and after_slot + 1 or 1, #entries do
      if entries[slot] and visit(sequence, slot, entries[slot]) then return end
    end
  end
end
