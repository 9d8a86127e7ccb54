"""All that the SDK asks of its surroundings: the worker in a component, and a fake in tests."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ._jobs import FollowUp, Job

if TYPE_CHECKING:
    from .http import Request, Response


class Host(Protocol):
    def setting(self, key: str) -> str | None: ...
    def report_progress(self, done: int, total: int | None, note: str) -> None: ...
    def load_checkpoint(self) -> str | None: ...
    def save_checkpoint(self, state: str) -> None: ...
    def push(self, job: FollowUp) -> str: ...
    def push_batch(self, jobs: Sequence[FollowUp], then: FollowUp | None) -> str: ...
    def kv_get(self, key: str) -> bytes | None: ...
    def kv_set(self, key: str, value: bytes) -> None: ...
    def kv_delete(self, key: str) -> None: ...
    def kv_exists(self, key: str) -> bool: ...
    def kv_keys(self) -> list[str]: ...
    def kv_increment(self, key: str, by: int) -> int: ...
    def send(self, request: "Request") -> "Response": ...


class Running(NamedTuple):
    job: Job
    host: Host


running = ContextVar[Running]("running")


def current() -> Running:
    try:
        return running.get()
    except LookupError:
        raise RuntimeError(
            "no job is running; make this call inside a handler, and in a test use jobcell.testing.Worker"
        ) from None


def count(name: str, value: int) -> int:
    """A number that the worker takes as 64 unsigned bits. Any other would trap, with no traceback."""
    if not isinstance(value, int) or not 0 <= value < 2**64:
        raise ValueError(f"`{name}` is {value!r}, but must be a whole number from 0 to 2**64 - 1")
    return value


def text(name: str, value: str) -> str:
    """Likewise for a string, which the worker takes as UTF-8."""
    if not isinstance(value, str):
        raise TypeError(f"`{name}` is of type {type(value).__name__}, but must be a str")
    value.encode()
    return value
