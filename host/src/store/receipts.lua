-- Runs `perform`, which is the rest of the script, unless it has run for this call. See receipts.rs.
--
-- The last of KEYS is the client's hash: slot → { call, reply }. The last two of ARGV are the slot and the call.

local KEEP_MILLIS = 120000
local receipts, slot, number = KEYS[#KEYS], ARGV[#ARGV - 1], tonumber(ARGV[#ARGV])

local kept = redis.call('HGET', receipts, slot)
local receipt = kept and cmsgpack.unpack(kept)
if not receipt or receipt[1] < number then
  local reply = perform()
  if type(reply) == 'table' and reply.err then return reply end
  receipt = { number, reply }
end
-- It is written in every case, since WAIT covers only what its own connection wrote.
-- A full Redis refuses it only if `perform` wrote nothing, and then that is safe to repeat.
if type(redis.pcall('HSET', receipts, slot, cmsgpack.pack(receipt))) == 'number' then
  redis.call('PEXPIRE', receipts, KEEP_MILLIS)
end
return receipt[2]
