"""Filling a frozen dataclass from what a user typed or stored."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from denoiser_cli.errors import UsageError, unknown

T = TypeVar("T")


def with_settings(base: T, values: Mapping[str, Any]) -> T:
    """A copy of the dataclass `base` with `values` in place. Unknown keys and values of the wrong type are refused."""
    types = get_type_hints(type(base))
    changes = {}
    for key, value in values.items():
        name = key.replace("-", "_")
        if name not in types:
            raise unknown("setting", key, types)
        changes[name] = _checked(name, value, types[name])
    return dataclasses.replace(base, **changes)  # type: ignore[type-var]


def require(condition: object, problem: str) -> None:
    if not condition:
        raise UsageError(problem)


def _checked(name: str, value: Any, kind: Any) -> Any:
    if get_origin(kind) is Literal:
        if value not in get_args(kind):
            raise unknown(name, str(value), get_args(kind))
        return value
    if get_origin(kind) is tuple:
        require(isinstance(value, list | tuple), f"{name} must be a list, as in [1, 2], not {value!r}")
        return tuple(_checked(name, item, get_args(kind)[0]) for item in value)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, Mapping):
        return with_settings(kind(), value)
    if kind is float and type(value) is int:
        value = float(value)
    require(type(value) is kind, f"{name} must be of type {kind.__name__}, not {value!r}")
    require(kind not in (int, float) or 0 <= value < math.inf, f"{name} must be a number from 0 up, not {value}")
    return value
