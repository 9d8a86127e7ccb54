-- Reads what a consumer has reserved. A delivery is the entries that one exchange gave it. `owned` is the consumer's hash:
--
-- SEQUENCE  the delivery of the exchange with this number: { at, entries, origins, ids, permits }
--           A settled slot holds false, and a large entry's holds its size. `origins` has the lane of each entry that came
--           from one, and `ids` the id of each that came from a stream.
-- SEQUENCE:SLOT  a large entry of that delivery
-- SEQUENCE:ends  { count, first, last } of a delivery of which nothing is settled yet
-- sequence  the number of the last exchange
-- reply     its reply, less the entries, for a consumer that asks again

local deliveries = {}

-- Oldest first.
function deliveries.sequences(owned)
  local sequences = {}
  for _, field in ipairs(call('HKEYS', owned)) do sequences[#sequences + 1] = tonumber(field) end
  table.sort(sequences)
  return sequences
end

function deliveries.large_field(sequence, slot)
  return whole(sequence) .. ':' .. slot
end

function deliveries.entry(owned, sequence, slot, stored)
  return type(stored) == 'number' and call('HGET', owned, deliveries.large_field(sequence, slot)) or stored
end

-- Calls `visit` with the entries that a consumer owns, until it has had `most`.
function deliveries.each_entry(owned, visit, most)
  for _, sequence in ipairs(deliveries.sequences(owned)) do
    if most <= 0 then return end
    for slot, entry in ipairs(cmsgpack.unpack(call('HGET', owned, whole(sequence))).entries) do
      if entry and most > 0 then visit(deliveries.entry(owned, sequence, slot, entry)) end
      most = most - (entry and 1 or 0)
    end
  end
end
