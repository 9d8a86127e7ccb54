"""To a script, each instance that starts from a snapshot is a forked process.

Libraries that are safe to fork watch the process id or ask for a call, and so make their seeds and ids anew.
"""

import os
import random
import sys
from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from .paths import STDLIB

_seed, _setstate = random.Random.seed, random.Random.setstate
# Those that were given no seed or state of their own, and so are expected to differ from run to run.
_unseeded = WeakSet[random.Random]()
_callbacks: list[Callable[[], object]] = []
_pid = 0
_is_stale = True


def imitate() -> None:
    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        (_unseeded.add if a is None else _unseeded.discard)(self)
        _seed(self, a, version)

    def setstate(self: random.Random, state: Any) -> None:
        _unseeded.discard(self)
        _setstate(self, state)

    random.Random.seed, random.Random.setstate = seed, setstate  # type: ignore[method-assign]
    os.getpid, os.register_at_fork = _getpid, _register_at_fork


def before_snapshot() -> None:
    global _is_stale, _pid
    _is_stale, _pid = True, 0


def after_snapshot() -> None:
    global _is_stale
    if not _is_stale:
        return
    _is_stale = False
    random.seed()
    if _unseeded:
        for generator in _unseeded:
            _seed(generator)
    for callback in _callbacks:
        callback()


def _getpid() -> int:
    global _pid
    _pid = _pid or int.from_bytes(os.urandom(4), "big") % (2**31 - 2) + 2
    return _pid


def _register_at_fork(*, before: Any = None, after_in_parent: Any = None, after_in_child: Any = None) -> None:
    # Those with a `before`, and the standard library's, are about the locks of other threads, and there are none.
    if after_in_child and not before and not sys._getframe(1).f_code.co_filename.startswith(STDLIB):
        _callbacks.append(after_in_child)
