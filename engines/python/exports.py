"""What componentize-py builds the engine from. The rest is imported from the engine's library when it starts."""

import sys
from collections.abc import Callable

from wit_world import exports
from wit_world.exports import run, script
from wit_world.imports import atomics, context, outgoing_handler, traps, wasi_config_store  # noqa: F401 (no files later)

LIBRARY = "/jobcell/engine"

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
