"""Runs handlers natively, with no sandbox and so no limits."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

from . import _router
from ._jobs import FollowUp, Job, to_json
from .http import Request, RequestError, Response


def _no_network(request: Request) -> Response:
    raise RequestError(f"cannot {request.method} {request.url}; give the test's Worker an `http` function")


@dataclass(kw_only=True)
class Worker:
    """A worker in memory. Set its fields to arrange a test, and read them to see what the jobs did."""

    settings: dict[str, str] = field(default_factory=dict)
    http: Callable[[Request], Response] = _no_network
    kv: dict[str, bytes] = field(default_factory=dict)
    checkpoint: Any = None
    """Outlives an attempt that fails, so the next `run` resumes from it."""
    progress: list[tuple[int, int | None, str]] = field(default_factory=list)
    pushed: list[FollowUp] = field(default_factory=list)
    """The follow-ups of the attempts that succeeded. A batch's `then` comes after its jobs."""

    def run(self, job_class: str, params: object = None, *, attempt: int = 1, max_attempts: int = 3) -> Any:
        """Runs one attempt. Returns its result as it would be read back from JSON, or raises what it raised."""
        host = _Host(self)
        result = _router.run(Job("0" * 32, job_class, to_json(params), attempt, max_attempts), host)
        self.pushed += host.pushed
        self.checkpoint = None
        return None if result is None else json.loads(result)


@dataclass
class _Host:
    worker: Worker
    pushed: list[FollowUp] = field(default_factory=list)

    def setting(self, key: str) -> str | None:
        return self.worker.settings.get(key)

    def report_progress(self, done: int, total: int | None, note: str) -> None:
        self.worker.progress.append((done, total, note))

    def load_checkpoint(self) -> str | None:
        return None if self.worker.checkpoint is None else to_json(self.worker.checkpoint)

    def save_checkpoint(self, state: str) -> None:
        self.worker.checkpoint = json.loads(state)

    def push(self, job: FollowUp) -> str:
        self.pushed.append(replace(job, params=json.loads(to_json(job.params))))
        return uuid4().hex

    def push_batch(self, jobs: Sequence[FollowUp], then: FollowUp | None) -> str:
        for job in filter(None, [*jobs, then]):
            self.push(job)
        return uuid4().hex

    def kv_get(self, key: str) -> bytes | None:
        return self.worker.kv.get(key)

    def kv_set(self, key: str, value: bytes) -> None:
        self.worker.kv[key] = value

    def kv_delete(self, key: str) -> None:
        self.worker.kv.pop(key, None)

    def kv_exists(self, key: str) -> bool:
        return key in self.worker.kv

    def kv_keys(self) -> list[str]:
        return list(self.worker.kv)

    def kv_increment(self, key: str, by: int) -> int:
        total = int(self.worker.kv.get(key, b"0")) + by
        self.worker.kv[key] = str(total).encode()
        return total

    def send(self, request: Request) -> Response:
        return self.worker.http(request)
