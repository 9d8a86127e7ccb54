"""Ways for a job not to be done. Any other exception retries it too."""

from ._jobs import Duration, to_millis


class Retry(Exception):
    """Spends an attempt. The job runs again after `after`, or else the handler's backoff."""

    def __init__(self, message: object, *, after: Duration | None = None) -> None:
        super().__init__(message)
        self.after_ms = None if after is None else to_millis(after)


class Discard(Exception):
    """No attempt can succeed, so the job becomes a dead letter at once."""


class Snooze(Exception):
    """Runs the job again after `delay`, and spends no attempt."""

    def __init__(self, delay: Duration) -> None:
        super().__init__(delay)
        self.delay_ms = to_millis(delay)


class HostError(Exception):
    """The worker refused a call, or could not carry it out."""
