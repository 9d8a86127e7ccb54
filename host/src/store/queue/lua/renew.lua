-- Starts or renews the lease of a consumer. `leases` scores each consumer by its expiry, or by 0 once it is revoked.
--
-- consumer, lease  who asks, and for how many milliseconds
-- starting    whether the consumer is new
--
-- Returns nil if the lease is lost, and otherwise a `Renewal` as JSON.

local expiry = tonumber(call('ZSCORE', key.leases, request.consumer))
if expiry == 0 or not (expiry or request.starting) then return nil end

write_even_if_full()
if not meta.format then call('HSET', key.meta, 'format', FORMAT) end
call('ZADD', key.leases, whole(now + request.lease), request.consumer)
local expired = call('ZRANGEBYSCORE', key.leases, 0, '(' .. whole(now), 'LIMIT', 0, 32)
return cjson.encode({
  expires_at = now + request.lease,
  expired = expired[1] and expired,
  owned = tonumber(meta.owned),
  misdated = count_misdated(),
})
