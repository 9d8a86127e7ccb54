"""The job that is running, and those that it pushes."""

import json
import math
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Any

Duration = float | timedelta
"""A number is in seconds."""


@dataclass(frozen=True)
class Job:
    """One attempt at one job."""

    uid: str
    """The same on every attempt, so it can serve as an idempotency key."""
    job_class: str
    params: str
    """JSON text, byte for byte as the producer wrote it; `null` if it wrote none."""
    attempt: int
    """1 on the first attempt."""
    max_attempts: int

    @property
    def is_last_attempt(self) -> bool:
        """Whether a retry now would make the job a dead letter."""
        return self.attempt >= self.max_attempts


@dataclass(frozen=True)
class FollowUp:
    """A job to run after this one."""

    job_class: str
    params: dict[str, Any] | list[Any] | None = None
    _: KW_ONLY
    delay: Duration = 0
    """Counted from the end of this job."""
    unique: str | None = None
    """Adds nothing while a job that this handler pushed with the same key is waiting or running."""


def to_json(value: object) -> str:
    # Left to itself, Python writes NaN, which is not JSON.
    return json.dumps(value, allow_nan=False, separators=(",", ":"))


def to_millis(duration: Duration) -> int:
    """Rounds up, so that a job never comes back before it asked to. The host takes 64 bits."""
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    return math.ceil(min(max(seconds * 1000, 0), 2**64 - 1))
