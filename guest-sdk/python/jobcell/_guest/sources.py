"""Keeps every module's source in the snapshot, since a job has no files to read it from.

Libraries import much of themselves on first use, and a traceback quotes its lines.
"""

import linecache
import os
import sys
import zlib
from collections.abc import Iterator
from functools import partial
from importlib.machinery import ModuleSpec
from importlib.util import decode_source
from types import ModuleType

# Where the build mounts the standard library, the project and its packages, in the order of `sys.path`.
_ROOTS = ["/python", "/0", "/1"]
_UNWANTED = {"__pycache__", "ensurepip", "idlelib", "pydoc_data", "test", "tests", "tkinter", "turtledemo"}

_paths: dict[str, str] = {}
_compressed: dict[str, bytes] = {}


def keep() -> None:
    for root in _ROOTS:
        for path in _files(root):
            name = path.removeprefix(f"{root}/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            _paths.setdefault(name, path)
            with open(path, "rb") as file:
                _compressed[path] = zlib.compress(file.read())
            linecache.cache[path] = (partial(_source, path),)
    sys.meta_path.append(_Importer())


def _files(root: str) -> Iterator[str]:
    for folder, children, files in os.walk(root):
        children[:] = [child for child in children if child.isidentifier() and child not in _UNWANTED]
        yield from (f"{folder}/{file}" for file in files if file.endswith(".py"))


def _source(path: str) -> str:
    return decode_source(zlib.decompress(_compressed[path]))


class _Importer:
    def find_spec(self, name: str, _path: object, _target: object = None) -> ModuleSpec | None:
        if path := _paths.get(name):
            spec = ModuleSpec(name, self, origin=path, is_package=path.endswith("/__init__.py"))  # type: ignore[arg-type]
            spec.has_location = True
            return spec
        # A package needs no `__init__.py`.
        is_namespace = any(other.startswith(f"{name}.") for other in _paths)
        return ModuleSpec(name, None, is_package=True) if is_namespace else None

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path = _paths[module.__name__]
        exec(compile(_source(path), path, "exec", dont_inherit=True), module.__dict__)
