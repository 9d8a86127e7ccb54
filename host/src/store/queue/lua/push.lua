-- Adds jobs to the queue.
--
-- jobs  [{ entry, delay, at }, …]

for _, job in ipairs(request.jobs) do file(job) end
finish_filing()
