-- Saves a job's checkpoint, unless the run has lost its lease.
--
-- run, uid, state  the last is a blob

if (tonumber(call('ZSCORE', key.leases, request.run)) or 0) == 0 then return 0 end
call('HSET', key.checkpoints, request.uid, ARGV[request.state])
return 1
