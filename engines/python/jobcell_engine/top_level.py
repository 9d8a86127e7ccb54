"""Each step towards a script's snapshot."""

import gc
import importlib
import io
import logging
import os
import site
import stat
import sys
from collections.abc import Callable
from contextlib import suppress

from componentize_py_types import Err

from jobcell import _router

from . import fork, leading_imports, no_ssl, tracebacks  # noqa: F401 (so that every snapshot has it)
from .paths import APP, PACKAGES
from .worker import LogHandler, printable

# The standard library imports these on first use, in code that most handlers reach. Each job would load them anew.
_IMPORTED_LATE = ["_strptime", "encodings.ascii", "encodings.idna", "encodings.latin_1", "linecache", "tokenize"]

_is_running = False
_has_entered = False


def start() -> None:
    sys.dont_write_bytecode = True
    sys.modules["ssl"] = no_ssl
    sys.addaudithook(_forbid_sockets)
    os.environ.clear()
    fork.imitate()
    for module in _IMPORTED_LATE:
        importlib.import_module(module)
    _ready_for_snapshot()


def preload(modules: list[str]) -> bool:
    def import_all() -> None:
        for statement in modules:
            module, *names = statement.split()
            __import__(module, fromlist=names)

    return not modules or _run(import_all) is None


def load(entry: str) -> None:
    def import_entry() -> None:
        __import__(entry.removesuffix(".py"))
        # Last, so that it yields to any set-up of the handler's own.
        logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[LogHandler()])

    if failure := _run(import_entry):
        raise Err(printable(failure))
    if not _router.routes:
        raise Err('it has no handlers; mark a function with @jobcell.handler("its.class")')


def _run(step: Callable[[], None]) -> str | None:
    """Returns what went wrong, if anything."""
    global _is_running
    _is_running = True
    try:
        fork.after_snapshot()
        _enter_script()
        step()
    except BaseException as error:
        return tracebacks.describe(error)
    _is_running = False
    _close_files()
    if any(_is_open_file(descriptor) for descriptor in range(3, 64)):
        return "it leaves a file open, as sqlite3 or os.open do, which no job could use; open it inside a handler"
    _ready_for_snapshot()
    return None


def _enter_script() -> None:
    global _has_entered
    if not _has_entered:
        _has_entered = True
        os.chdir(APP)
        sys.path.append(APP)
        site.addsitedir(PACKAGES)


def _ready_for_snapshot() -> None:
    fork.before_snapshot()
    gc.collect()
    # A job's collections then pass over all this, and leave its pages shared.
    gc.freeze()


def _close_files() -> None:
    """Their descriptors mean nothing in another instance, where they could be taken for those of other files."""
    for file in gc.get_objects():
        if type(file) is io.FileIO and not file.closed and file.fileno() > 2:
            file.close()


def _is_open_file(descriptor: int) -> bool:
    with suppress(OSError):
        return stat.S_ISREG(os.fstat(descriptor).st_mode)
    return False


def _forbid_sockets(event: str, _args: object) -> None:
    """The C library would keep a handle to this instance's network, on which every job's sockets would trap."""
    if _is_running and event.startswith("socket.") and event != "socket.gethostname":
        raise OSError("there is no network at the top level; connect inside a handler")
