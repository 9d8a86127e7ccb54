-- Adds jobs to the queue.
--
-- jobs, batches  as `batches.enqueue_all` takes them
-- channel        where to tell workers of a job that is due before they would next look
--
-- Returns the duplicates that `batches.enqueue_all` finds.

if request.batches and batches.is_closed(request.batches[1].id) then
  return redis.error_reply('JOBCELL the push stalled for so long that its batch was closed; push the other jobs as a new one')
end
local duplicates = batches.enqueue_all(request.jobs, request.batches)
commit()
if request.channel then redis.pcall('PUBLISH', request.channel, 'look') end
return duplicates
