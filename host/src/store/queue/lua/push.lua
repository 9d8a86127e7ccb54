-- Adds jobs to the queue.
--
-- jobs, batches  as `file_all` takes them
-- channel        where to tell workers of a job that is due before they would next look
--
-- Returns the duplicates that `file_all` finds.

local duplicates = file_all(request.jobs, request.batches)
finish_batches()
finish_filing()
if request.channel then redis.pcall('PUBLISH', request.channel, 'look') end
return duplicates
