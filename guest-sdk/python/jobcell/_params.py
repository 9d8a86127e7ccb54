"""Turns a job's params into a function's arguments."""

import inspect
import json
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from ._failures import Discard

_JSON_TYPES = {
    NoneType: "null",
    bool: "a boolean",
    int: "an integer",
    float: "a number",
    str: "a string",
    list: "an array",
    dict: "an object",
}


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    try:
        return inspect.signature(function, eval_str=True)
    except NameError:
        # An annotation names something that only a type checker sees.
        return inspect.signature(function)


def bind(signature: inspect.Signature, text: str) -> inspect.BoundArguments:
    """An object's members go by name and an array's by position, so PHP's `[]` is as empty as `{}`."""
    try:
        params = json.loads(text)
        bound = signature.bind(**params) if isinstance(params, dict) else signature.bind(*params or ())
    except (TypeError, ValueError) as error:
        raise Discard(f"invalid params: {error}") from None
    for name, value in bound.arguments.items():
        parameter = signature.parameters[name]
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            bound.arguments[name] = _checked(name, value, parameter.annotation)
    return bound


def _checked(name: str, value: object, annotation: Any) -> object:
    """Checks the outermost type, if the annotation has JSON's types alone."""
    choices = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    wanted = [get_origin(choice) or choice for choice in choices]
    found = type(value)
    if found in wanted or (found is int and float in wanted) or not all(kind in _JSON_TYPES for kind in wanted):
        return value
    if value == [] and dict in wanted:
        return {}
    expected = " or ".join(_JSON_TYPES[kind] for kind in wanted)
    raise Discard(f"invalid params: `{name}` is {_JSON_TYPES[found]}, but must be {expected}")
