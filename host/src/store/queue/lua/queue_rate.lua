-- The operator's limit on how fast jobs are taken from `ready`.

local queue_rate = { rate = meta.rate and cjson.decode(meta.rate) }
do
  local state = queue_rate.rate and meta.rate_state and cmsgpack.unpack(meta.rate_state) or {}

  -- How many may be taken now, and when to look again if that is none.
  function queue_rate.allowance()
    return limits.allowance(state, queue_rate)
  end

  function queue_rate.note_taken(taken)
    limits.note_starts(state, queue_rate, taken)
    call('HSET', key.meta, 'rate_state', cmsgpack.pack(state))
  end

  function queue_rate.refund(granted_at)
    limits.refund_start(state, granted_at)
  end
end
