"""What a running job can ask of the worker."""

import json
from collections.abc import Iterable
from typing import Any, TypeVar, overload

from ._host import count, current, text
from ._jobs import Duration, FollowUp, Job, to_json

T = TypeVar("T")
_REQUIRED = object()


def current_job() -> Job:
    """The job that is running."""
    return current().job


@overload
def setting(key: str) -> str: ...
@overload
def setting(key: str, default: T) -> str | T: ...
def setting(key: str, default: object = _REQUIRED) -> object:
    """A setting or a secret. With no default, a missing one is a `LookupError`."""
    value = current().host.setting(text("key", key))
    if value is None and default is _REQUIRED:
        raise LookupError(f"there is no setting or secret `{key}`; add it to handler.toml or the worker's jobcell.toml")
    return default if value is None else value


def progress(done: int, total: int | None = None, note: str = "") -> None:
    """Says how far the job has got. It is cheap: only the latest report is sent."""
    total = None if total is None else count("total", total)
    current().host.report_progress(count("done", done), total, text("note", note))


def checkpoint(default: Any = None) -> Any:
    """What this job last saved, on this attempt or an earlier one."""
    state = current().host.load_checkpoint()
    return default if state is None else json.loads(state)


def save_checkpoint(state: object) -> None:
    """Saves up to 1 MiB of JSON for a later attempt. It is in Redis when this returns."""
    current().host.save_checkpoint(to_json(state))


def push(
    job_class: str, params: dict[str, Any] | list[Any] | None = None, *, delay: Duration = 0, unique: str | None = None
) -> str:
    """Pushes a job if this attempt succeeds, in the same atomic step as its ack. Returns the new job's uid."""
    return current().host.push(FollowUp(job_class, params, delay=delay, unique=unique))


def push_batch(jobs: Iterable[FollowUp], *, then: FollowUp | None = None) -> str:
    """Like `push`, for a set of jobs. Returns the batch's id.

    `then` runs once all of them have ended, with the params `batch`, `total`, `failed` and `params` (its own).
    """
    return current().host.push_batch(list(jobs), then)
