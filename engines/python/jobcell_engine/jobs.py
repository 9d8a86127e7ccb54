"""Runs one job, in an instance that began from the top level's snapshot."""

import sys

from componentize_py_types import Err
from wit_world.exports import run
from wit_world.imports import traps

from jobcell import _router
from jobcell._failures import Discard, Retry, Snooze
from jobcell._jobs import Job

from . import fork, tracebacks
from .worker import Worker, printable

_worker = Worker()


def handle(job: run.Job) -> str | None:
    try:
        fork.after_snapshot()
        return _router.run(Job(job.uid, job.job_class, job.params, job.attempt, job.max_attempts), _worker)
    except MemoryError:
        traps.trap("asked for more memory than WebAssembly can address")
        raise
    except BaseException as error:
        failure = _failure(error)
    raise Err(failure)


def _failure(error: BaseException) -> run.Failure:
    if isinstance(error, Snooze):
        return run.Failure_Snooze(error.delay_ms)
    if error.__cause__ or not isinstance(error, Retry | Discard):
        # The dead letter keeps the end of the output.
        sys.stderr.write(tracebacks.describe(error))
    if isinstance(error, Discard):
        return run.Failure_Discard(printable(str(error)))
    if isinstance(error, Retry):
        return run.Failure_Retry(run.Retry(printable(str(error)), error.after_ms))
    return run.Failure_Retry(run.Retry(printable(f"{type(error).__name__}: {error}".removesuffix(": ")), None))
