"""What componentize-py builds the engine from. The rest is imported from the engine's library when it starts.

As it is built, this also gathers that library, since only this Python can compile its own bytecode.
"""

import os
import py_compile
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from wit_world import exports
from wit_world.exports import run, script
from wit_world.imports import atomics, context, outgoing_handler, traps, wasi_config_store  # noqa: F401 (no files later)

LIBRARY = "/jobcell/engine"
_UNWANTED = {"__pycache__", "ensurepip", "idlelib", "pydoc_data", "test", "tests", "tkinter", "turtledemo", "venv"}

_handle: Callable[[run.Job], str | None]


class Run(exports.Run):
    def handle(self, job: run.Job) -> str | None:
        return _handle(job)


class Script(exports.Script):
    def start(self) -> None:
        global _handle
        sys.path[:] = [f"{LIBRARY}/sdk", f"{LIBRARY}/stdlib"]
        for module in sys.modules.values():
            if paths := vars(module).get("__path__"):
                vars(module)["__path__"] = [path.replace("/python", f"{LIBRARY}/stdlib", 1) for path in paths]
        from jobcell_engine import jobs, top_level

        _handle = jobs.handle
        top_level.start()

    def leading_imports(self, entry: str) -> script.Modules:
        from jobcell_engine import leading_imports

        return script.Modules(*leading_imports.find(entry))

    def preload(self, modules: list[str]) -> bool:
        from jobcell_engine import top_level

        return top_level.preload(modules)

    def load(self, entry: str) -> None:
        from jobcell_engine import top_level

        top_level.load(entry)


def _add_to_library(source: str, place: str) -> None:
    for folder, children, files in os.walk(source):
        children[:] = [child for child in children if child.isidentifier() and child not in _UNWANTED]
        for file in (Path(folder, file) for file in files if file.endswith(".py")):
            path = Path(place, file.relative_to(source))
            copy = "/0/library" / path
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
            unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
            py_compile.compile(str(copy), dfile=f"{LIBRARY}/{path}", doraise=True, invalidation_mode=unchecked)


_add_to_library("/python", "stdlib")
_add_to_library("/0/jobcell", "sdk/jobcell")
_add_to_library("/0/jobcell_engine", "sdk/jobcell_engine")
