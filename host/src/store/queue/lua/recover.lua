-- Revokes the lease of a consumer and returns its newest entries to the front of the line.
-- Called until it is done, this leaves them in their first order.
--
-- consumer  whose entries to return
-- expired   whether to do it only if the lease has run out
-- blame     whether each entry becomes a suspect
--
-- Returns { entries returned, whether more remain }.

local ENTRIES_PER_CALL, SUSPECT_FOR_SECONDS = 256, 7 * 86400

local expiry = tonumber(call('ZSCORE', key.leases, request.consumer))
if not expiry or (request.expired and expiry >= now) then return { 0, 0 } end

write_even_if_full()
call('ZADD', key.leases, 0, request.consumer)

local sequences, newest_first = deliveries.sequences(reservations.owned), {}
while #sequences > 0 and #newest_first < ENTRIES_PER_CALL and budget.bytes > 0 do
  local sequence = table.remove(sequences)
  local entries = reservations.delivery(sequence).entries
  for slot = #entries, 1, -1 do
    if entries[slot] then
      if #newest_first == ENTRIES_PER_CALL then
        sequences[#sequences + 1] = sequence
        break
      end
      newest_first[#newest_first + 1] = { sequence, slot }
      budget.bytes = budget.bytes - reservations.size(sequence, slot)
    end
  end
end

local crashes = {}
for _, token in ipairs(reversed(newest_first)) do
  local entry, origin = reservations.finish(token[1], token[2])
  entry = reservations.with_uid(entry, token[1], token[2])
  reservations.put_back(entry, origin)
  if request.blame then
    local digest = redis.sha1hex(entry)
    crashes[#crashes + 1] = digest
    crashes[#crashes + 1] = (tonumber(call('HGET', key.crashes, digest)) or 0) + 1
  end
end
if #crashes > 0 then
  call_with_all('HSET', key.crashes, crashes)
  -- A suspect that a PHP worker finishes is never cleared.
  call('EXPIRE', key.crashes, SUSPECT_FOR_SECONDS)
end
commit()
count('recovered', #newest_first)

if #sequences > 0 then return { #newest_first, 1 } end
call('DEL', reservations.owned)
call('ZREM', key.leases, request.consumer)
return { #newest_first, 0 }
