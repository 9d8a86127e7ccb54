-- Adds jobs to the queue.
--
-- jobs, batches  as `file_all` takes them
--
-- Returns the duplicates that `file_all` finds.

local duplicates = file_all(request.jobs, request.batches)
finish_batches()
finish_filing()
return duplicates
