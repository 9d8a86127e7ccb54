"""The component's entry point.

The build runs this module and saves the interpreter's memory. Each job starts from that snapshot.
"""

import importlib
import logging
import os
import random
import re
import sys
import traceback

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import run

from .. import _router
from .._failures import Discard, Retry, Snooze
from .._jobs import Job
from . import no_ssl, sources
from .worker import LogHandler, Worker, printable

# The standard library imports these on first use, in code that most handlers reach. Each job would compile them anew.
_IMPORTED_LATE = ["_strptime", "ast", "encodings.ascii", "encodings.idna", "encodings.latin_1"]


class Run(exports.Run):
    def handle(self, job: run.Job) -> str | None:
        # The snapshot has the generator's state, so every job would draw the same numbers.
        random.seed()
        try:
            return _router.run(Job(job.uid, job.job_class, job.params, job.attempt, job.max_attempts), Worker())
        except MemoryError:
            # After a trap, the worker reports its memory limit as the cause.
            os.abort()
        except BaseException as error:
            failure = _failure(error)
        raise Err(failure)


def _failure(error: BaseException) -> run.Failure:
    if isinstance(error, Snooze):
        return run.Failure_Snooze(error.delay_ms)
    if error.__cause__ or not isinstance(error, Retry | Discard):
        # The dead letter keeps the end of the output.
        sys.stderr.write(_traceback(error))
    if isinstance(error, Discard):
        return run.Failure_Discard(printable(str(error)))
    if isinstance(error, Retry):
        return run.Failure_Retry(run.Retry(printable(str(error)), error.after_ms))
    return run.Failure_Retry(run.Retry(printable(f"{type(error).__name__}: {error}".removesuffix(": ")), None))


def _traceback(error: BaseException) -> str:
    """Starts at the handler, and leaves out the folders where the build mounts the project and its packages."""
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_code.co_filename.startswith("/0/jobcell/"):
        frames = frames.tb_next
    return re.sub('File "/[01]/', 'File "', "".join(traceback.format_exception(type(error), error, frames)))


def _forbid_sockets(event: str, _args: object) -> None:
    """The C library would keep a handle to the build's network, on which every job's sockets would trap."""
    if _is_building and event.startswith("socket.") and event != "socket.gethostname":
        raise OSError("there is no network while the handler is being built; connect inside a handler")


def _prepare() -> None:
    sys.addaudithook(_forbid_sockets)
    sys.modules["ssl"] = no_ssl
    for module in [*_IMPORTED_LATE, "handler"]:
        importlib.import_module(module)
    if not _router.routes:
        raise RuntimeError('handler.py has no handlers; mark a function with @jobcell.handler("its.class")')
    # Last, as the worker cannot be called during the build. It yields to any set-up of the handler's own.
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[LogHandler()])
    sources.keep()


_is_building = True
_prepare()
_is_building = False
