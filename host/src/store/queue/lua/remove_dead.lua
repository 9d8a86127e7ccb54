-- Removes dead letters, and may enqueue their jobs again.
--
-- letters  [{ id, time, uid, cause, retry, charge }, …]; a later letter with the same id is left alone
--
-- Returns how many were still there.

write_even_if_full()
local found = 0
for _, letter in ipairs(request.letters) do
  if tonumber(call('ZSCORE', key.dead_order, letter.id)) == letter.time then
    found = found + 1
    if letter.retry then
      enqueue.job(letter.retry)
      call('ZREM', key.cancelled, letter.uid)
    end
    if letter.charge then storage.add(letter.charge) end
    call('HDEL', key.dead, letter.id)
    call('HDEL', key.dead_entries, letter.id)
    call('ZREM', key.dead_order, letter.id)
    if tonumber(call('ZINCRBY', key.dead_causes, -1, letter.cause)) <= 0 then
      call('ZREM', key.dead_causes, letter.cause)
    end
  end
end
-- The cause of a letter that this jobcell cannot read is not known.
if call('EXISTS', key.dead) == 0 then call('UNLINK', key.dead_causes) end
commit()
return found
