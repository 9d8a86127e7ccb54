-- Returns { the newest dead letter's id and time, the count of each of `causes`, the count of all }.

local counts = {}
for i, cause in ipairs(request.causes) do counts[i] = tonumber(call('ZSCORE', key.dead_causes, cause)) or 0 end
return { call('ZREVRANGE', key.dead_order, 0, 0, 'WITHSCORES'), counts, call('ZCARD', key.dead_order) }
