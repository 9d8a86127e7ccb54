"""Tracebacks that read as they do outside a component."""

import linecache
import re
import sys
import traceback

# The build mounts the project at /0, and its packages at /1.
_PROJECT = "/0/"
_SDK = "/0/jobcell/"


def prepare() -> None:
    """Puts the project's source in the snapshot, for the lines that a traceback quotes."""
    for module in list(sys.modules.values()):
        path = getattr(module, "__file__", None) or ""
        if path.startswith(_PROJECT) and not path.startswith(_SDK):
            lines = linecache.getlines(path)
            # An entry with no time is never checked against its file.
            linecache.cache[path] = (0, None, lines, path)


def summary(error: BaseException) -> str:
    line = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, ModuleNotFoundError):
        return f"{line}; a job cannot load modules, so import it at the top of handler.py"
    return line


def render(error: BaseException) -> str:
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_code.co_filename.startswith(_SDK):
        frames = frames.tb_next
    return re.sub(r'File "/[01]/', 'File "', "".join(traceback.format_exception(type(error), error, frames)))
