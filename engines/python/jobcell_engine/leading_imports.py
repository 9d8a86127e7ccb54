"""Finds what a script imports from outside itself, up to the first of its statements that could affect an import.

Those imports can be made ahead of the script, once for all its versions, with no change in what they do.
"""

import ast
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .paths import APP, PACKAGES

# Through these a statement could change what a later import sees.
_ENVIRONMENT = {"os", "sys", "site", "importlib", "dotenv"}


class _CouldAffectImports(Exception):
    pass


def find(entry: str) -> tuple[list[str], list[str]]:
    """Those from packages, and those from the standard library. Each is a module, then any names taken from it."""
    scan = _Scan(_top_names(APP) - sys.stdlib_module_names)
    with suppress(_CouldAffectImports, SyntaxError, ValueError):
        scan.module(entry.removesuffix(".py"))

    def among(names: frozenset[str] | set[str]) -> list[str]:
        return [found for found in scan.found if _top(found.split()[0]) in names]

    return among(_top_names(PACKAGES)), among(sys.stdlib_module_names)


class _Scan:
    def __init__(self, own: set[str]) -> None:
        self.own = own
        self.seen: set[str] = set()
        self.found: dict[str, None] = {}

    def module(self, name: str) -> None:
        if "." in name:
            self.module(name.rpartition(".")[0])
        source = _source(name)
        if name in self.seen or not source:
            return
        self.seen.add(name)
        package = name if source.name == "__init__.py" else name.rpartition(".")[0]
        # Names that stand for the script's own code, or for the environment.
        risky: set[str] = set()
        for statement in ast.parse(source.read_bytes()).body:
            self.statement(statement, package, risky)

    def statement(self, statement: ast.stmt, package: str, risky: set[str]) -> None:
        match statement:
            case ast.Import(names):
                for alias in names:
                    if self.add(alias.name, []):
                        risky.add(alias.asname or _top(alias.name))
            case ast.ImportFrom(module, names, level):
                parents = package.split(".")[: len(package.split(".")) - level + 1] if level else []
                if self.add(".".join([*parents, *filter(None, [module])]), [alias.name for alias in names]):
                    risky.update(alias.asname or alias.name for alias in names)
            case ast.Expr(ast.Constant()):
                pass
            case ast.If(ast.Name("TYPE_CHECKING") | ast.Compare(ast.Name("__name__"), [ast.Eq()]), orelse=[]):
                pass
            case _ if not _is_definition(statement) or not risky.isdisjoint(_called_names(statement)):
                raise _CouldAffectImports
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                risky.add(name)

    def add(self, module: str, names: list[str]) -> bool:
        """Returns whether calling what it gives is risky."""
        if _top(module) not in self.own:
            self.found[" ".join([module, *sorted(set(names) - {"*"})])] = None
            return _top(module) in _ENVIRONMENT
        for name in [module, *(f"{module}.{name}" for name in names)]:
            self.module(name)
        return True


def _is_definition(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign(targets):
            return all(isinstance(target, ast.Name) for target in targets)
        case ast.AnnAssign(ast.Name()) | ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return True
    return False


def _called_names(node: ast.AST) -> Iterator[str]:
    """The name at the root of each call that is made as the statement runs."""
    if isinstance(node, ast.Call):
        yield from (part.id for part in ast.walk(node.func) if isinstance(part, ast.Name))
    is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    for child in ast.iter_child_nodes(node):
        if not (is_function and isinstance(child, ast.stmt)):
            yield from _called_names(child)


def _source(module: str) -> Path | None:
    path = Path(APP, *module.split("."))
    return next((file for file in [path / "__init__.py", Path(f"{path}.py")] if file.is_file()), None)


def _top_names(folder: str) -> set[str]:
    return {name.removesuffix(".py") for name in os.listdir(folder)} if os.path.isdir(folder) else set()


def _top(module: str) -> str:
    return module.partition(".")[0]
