-- Returns how many bytes the jobs of `handler` keep.

return (storage.used(request.handler))
