"""Copies the standard library and the SDK to `library`, with their bytecode, which only this Python can compile.

componentize-py runs this in a build of its own, so that the engine's memory has none of what that leaves behind.
"""

import os
import py_compile
import shutil
from pathlib import Path

from exports import LIBRARY, Run, Script  # noqa: F401 (every build needs the exports)

_UNWANTED = {"__pycache__", "ensurepip", "idlelib", "pydoc_data", "test", "tests", "tkinter", "turtledemo", "venv"}


def _add(source: str, place: str) -> None:
    for folder, children, files in os.walk(source):
        children[:] = [child for child in children if child.isidentifier() and child not in _UNWANTED]
        for file in (Path(folder, file) for file in files if file.endswith(".py")):
            path = Path(place, file.relative_to(source))
            copy = "/0/library" / path
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
            unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
            py_compile.compile(str(copy), dfile=f"{LIBRARY}/{path}", doraise=True, invalidation_mode=unchecked)


# componentize-py mounts the standard library, and this folder, at these paths.
_add("/python", "stdlib")
_add("/0/jobcell", "sdk/jobcell")
_add("/0/jobcell_engine", "sdk/jobcell_engine")
