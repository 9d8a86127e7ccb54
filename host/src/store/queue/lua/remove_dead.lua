-- Removes dead letters, and may enqueue their jobs again.
--
-- letters  [{ id, uid, cause, retry, result, charge }, …]; `result` is the key of a kept result, which a retry outdates
--
-- Returns how many were still there.

write_even_if_full()
local found = 0
for _, letter in ipairs(request.letters) do
  if call('HDEL', key.dead, letter.id) == 1 then
    found = found + 1
    if letter.retry then
      enqueue.job(letter.retry)
      call('ZREM', key.cancelled, letter.uid)
      call('DEL', KEYS[letter.result])
    end
    if letter.charge then storage.add(letter.charge) end
    call('HDEL', key.dead_entries, letter.id)
    call('ZREM', key.dead_order, letter.id)
    if tonumber(call('ZINCRBY', key.dead_causes, -1, letter.cause)) <= 0 then
      call('ZREM', key.dead_causes, letter.cause)
    end
  end
end
commit()
return found
