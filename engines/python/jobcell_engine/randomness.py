"""A snapshot holds the state of every random generator, so each instance that starts from one seeds them anew."""

import random
from typing import Any
from weakref import WeakSet

_seed = random.Random.seed
# Those that were given no seed of their own, and so are expected to differ from run to run.
_unseeded = WeakSet[random.Random]()
_is_stale = True


def watch_generators() -> None:
    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        (_unseeded.add if a is None else _unseeded.discard)(self)
        _seed(self, a, version)

    random.Random.seed = seed  # type: ignore[method-assign]


def mark_stale() -> None:
    global _is_stale
    _is_stale = True


def reseed_once() -> None:
    global _is_stale
    if _is_stale:
        _is_stale = False
        random.seed()
        if _unseeded:
            for generator in _unseeded:
                _seed(generator)
