"""Tracebacks in the script's own terms."""

import re
import traceback
from pathlib import Path

from .paths import APP, PACKAGES, SDK, STDLIB

_MOUNTS = re.compile(f'File "({APP}|{PACKAGES}|{STDLIB}|{SDK})/')


def describe(error: BaseException) -> str:
    """Starts at the script's code, and gives paths as they are in its folder."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(SDK):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    return _MOUNTS.sub('File "', text) + _advice(error)


def _advice(error: BaseException) -> str:
    if isinstance(error, FileNotFoundError) and Path(APP, str(error.filename)).is_relative_to(APP):
        return "Hidden files, and data that git ignores, are not deployed; `!NAME` in .jobcellignore brings one in.\n"
    if isinstance(error, ValueError) and "closed file" in str(error):
        return "A file that the top level leaves open is closed before any job runs; read it there, or open it here.\n"
    if not isinstance(error, ImportError):
        return ""
    places = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
    importer = places[-1].removeprefix(f"{PACKAGES}/").split("/")[0]
    missing = (error.name or "").split(".")[0]
    native = Path(PACKAGES, ".native")
    for module in native.read_text().split() if native.exists() else []:
        if module in (importer, missing):
            return f"`{module}` needs native code, which cannot run in the sandbox; use a pure-Python package.\n"
    if isinstance(error, ModuleNotFoundError) and places[-1].startswith(APP):
        return "A handler can import only what is in its own folder or in its requirements.txt; put it in one.\n"
    return ""
