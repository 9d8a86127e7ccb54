-- Reads the queue's counts at one instant. Returns them as JSON.

return cjson.encode({
  ready = driver.ready_count(),
  processing = driver.processing_count(),
  delayed = call('ZCARD', key.delayed),
  held = (tonumber(meta.held) or 0) + call('LLEN', key.set_aside),
  dead = call('ZCARD', key.dead_order),
  done = tonumber(meta.done) or 0,
  failed = tonumber(meta.failed) or 0,
  unowned = math.max(0, list.processing_count() - (driver == list and tonumber(meta.owned) or 0)),
  expired_leases = call('ZCOUNT', key.leases, 0, '(' .. whole(now)),
  misdated = count_misdated(),
  cancelled = tonumber(meta.cancelled) or 0,
  paused = meta.paused ~= nil,
  rate = meta.rate and cjson.decode(meta.rate),
  driver = meta.driver or 'list',
})
