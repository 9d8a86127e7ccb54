"""The SDK's host, over the component's imports."""

import logging
from collections.abc import Callable, Sequence
from typing import ParamSpec, TypeVar

from componentize_py_types import Err
from wit_world.imports import atomics, context
from wit_world.imports import wasi_config_store as config
from wit_world.imports import wasi_keyvalue_store as store

from jobcell._failures import HostError
from jobcell._host import text
from jobcell._jobs import FollowUp, to_json, to_millis
from jobcell.http import Request, Response

from . import transport

P = ParamSpec("P")
T = TypeVar("T")


class Worker:
    def setting(self, key: str) -> str | None:
        return _call(config.get, key)

    def report_progress(self, done: int, total: int | None, note: str) -> None:
        context.progress(done, total, note)

    def load_checkpoint(self) -> str | None:
        return context.checkpoint()

    def save_checkpoint(self, state: str) -> None:
        context.save_checkpoint(state)

    def push(self, job: FollowUp) -> str:
        return _call(context.push, _follow_up(job))

    def push_batch(self, jobs: Sequence[FollowUp], then: FollowUp | None) -> str:
        return _call(context.push_batch, [_follow_up(job) for job in jobs], _follow_up(then) if then else None)

    def kv_get(self, key: str) -> bytes | None:
        with _bucket() as bucket:
            return _call(bucket.get, key)

    def kv_set(self, key: str, value: bytes) -> None:
        with _bucket() as bucket:
            _call(bucket.set, key, value)

    def kv_delete(self, key: str) -> None:
        with _bucket() as bucket:
            _call(bucket.delete, key)

    def kv_exists(self, key: str) -> bool:
        with _bucket() as bucket:
            return _call(bucket.exists, key)

    def kv_keys(self) -> list[str]:
        with _bucket() as bucket:
            pages = [_call(bucket.list_keys, None)]
            while pages[-1].cursor is not None:
                pages.append(_call(bucket.list_keys, pages[-1].cursor))
        return list(dict.fromkeys(key for page in pages for key in page.keys))

    def kv_increment(self, key: str, by: int) -> int:
        with _bucket() as bucket:
            return _call(atomics.increment, bucket, key, by)

    def send(self, request: Request) -> Response:
        return transport.send(request)


class LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Python's levels are 10 apart, from DEBUG at 10 to ERROR at 40.
        level = context.Level(min(max(record.levelno // 10 - 1, 0), 3))
        try:
            context.log(level, printable(self.format(record)))
        except Exception:
            self.handleError(record)


def printable(message: str) -> str:
    """A lone surrogate, which JSON can carry, would trap on its way to the worker."""
    return message.encode(errors="backslashreplace").decode()


def _call(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    try:
        return function(*args, **kwargs)
    except Err as error:
        # The reason is a string, or a variant that may hold one.
        raise HostError(getattr(error.value, "value", error.value)) from None


def _bucket() -> store.Bucket:
    return _call(store.open, "default")


def _follow_up(job: FollowUp) -> context.FollowUp:
    unique = None if job.unique is None else text("unique", job.unique)
    return context.FollowUp(text("job_class", job.job_class), to_json(job.params), to_millis(job.delay), unique)
