"""Each step towards a script's snapshot."""

import gc
import importlib
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from componentize_py_types import Err

from jobcell import _router

from . import leading_imports, no_ssl, randomness, tracebacks  # noqa: F401 (so that every snapshot has it)
from .paths import APP, PACKAGES
from .worker import LogHandler, printable

# The standard library imports these on first use, in code that most handlers reach. Each job would load them anew.
_IMPORTED_LATE = ["_strptime", "encodings.ascii", "encodings.idna", "encodings.latin_1", "linecache", "tokenize"]

_is_running = False


def start() -> None:
    with _step():
        sys.dont_write_bytecode = True
        sys.path += [APP, PACKAGES]
        sys.modules["ssl"] = no_ssl
        sys.addaudithook(_forbid_sockets)
        os.environ.clear()
        randomness.watch_generators()
        for module in _IMPORTED_LATE:
            importlib.import_module(module)


def preload(modules: list[str]) -> bool:
    with _step(), suppress(BaseException):
        for statement in modules:
            module, *names = statement.split()
            __import__(module, fromlist=names)
        return True
    return False


def load(entry: str) -> None:
    with _step():
        try:
            os.chdir(APP)
            __import__(entry.removesuffix(".py"))
        except BaseException as error:
            raise Err(printable(tracebacks.describe(error))) from None
        if not _router.routes:
            raise Err('it has no handlers; mark a function with @jobcell.handler("its.class")')
        # Last, so that it yields to any set-up of the handler's own.
        logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[LogHandler()])


@contextmanager
def _step() -> Iterator[None]:
    global _is_running
    _is_running = True
    randomness.reseed_once()
    # An earlier step saw these folders empty.
    for folder in (APP, PACKAGES):
        sys.path_importer_cache.pop(folder, None)
    yield
    _close_files()
    randomness.mark_stale()
    _is_running = False
    gc.collect()
    # A job's collections then pass over all this, and leave its pages shared.
    gc.freeze()


def _close_files() -> None:
    """Their descriptors mean nothing in another instance, where they could be taken for those of other files."""
    for file in gc.get_objects():
        if type(file) is io.FileIO and not file.closed and file.fileno() > 2:
            file.close()


def _forbid_sockets(event: str, _args: object) -> None:
    """The C library would keep a handle to this instance's network, on which every job's sockets would trap."""
    if _is_running and event.startswith("socket.") and event != "socket.gethostname":
        raise OSError("there is no network at the top level; connect inside a handler")
