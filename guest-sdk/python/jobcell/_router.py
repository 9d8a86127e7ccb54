"""Picks a job's function by its class, and runs it."""

import inspect
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from . import _host
from ._failures import Discard
from ._jobs import Job, to_json
from ._params import bind, signature_of

Function = TypeVar("Function", bound=Callable[..., object])


class Route(NamedTuple):
    function: Callable[..., object]
    signature: inspect.Signature


routes: dict[str, Route] = {}


def handler(job_class: str) -> Callable[[Function], Function]:
    """Has a function run the jobs of a class. A trailing `*` matches a prefix.

    The job's params are the function's arguments, and what it returns is the job's result.
    """
    if not isinstance(job_class, str):
        raise TypeError('give the job class, as in @jobcell.handler("greet")')
    pattern = job_class.lstrip("\\")

    def register(function: Function) -> Function:
        if inspect.iscoroutinefunction(function):
            raise TypeError(f"the handler of `{pattern}` is async, but a job has no event loop; use a plain def")
        if pattern in routes:
            raise ValueError(f"`{pattern}` has two handlers; remove one")
        routes[pattern] = Route(function, signature_of(function))
        return function

    return register


def run(job: Job, host: _host.Host) -> str | None:
    """The value, if any, is the job's result as JSON text."""
    function, signature = _route(job.job_class.lstrip("\\"))
    arguments = bind(signature, job.params)
    token = _host.running.set(_host.Running(job, host))
    try:
        result = function(*arguments.args, **arguments.kwargs)
    finally:
        _host.running.reset(token)
    try:
        return None if result is None else to_json(result)
    except (TypeError, ValueError) as error:
        # A retry would repeat the job's effects only to fail here again.
        raise Discard(f"invalid result: {error}") from None


def _route(job_class: str) -> Route:
    if job_class in routes:
        return routes[job_class]
    prefixes = [pattern for pattern in routes if pattern.endswith("*") and job_class.startswith(pattern[:-1])]
    if not prefixes:
        raise Discard(f"unknown class `{job_class}`: this component has handlers for `{'`, `'.join(routes)}`")
    return routes[max(prefixes, key=len)]
