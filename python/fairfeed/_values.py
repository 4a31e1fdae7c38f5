"""From Python's keys, times and amounts to the core's."""

import enum
import math
import numbers
import operator
import uuid
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Any, TypeVar

Key = str | int | enum.Enum | uuid.UUID
Path = Key | tuple[Key, ...]
Seconds = float | timedelta

Field = str | Callable[[Any], Any]
"""A function of a task, or the name of its attribute or item."""

_Value = TypeVar("_Value")


def getter(field: Field) -> Callable[[Any], Any]:
    if callable(field):
        return field
    if not isinstance(field, str):
        raise TypeError(f"give a function of a task or the name of its field, not {type(field).__name__}")
    name, attribute = field, operator.attrgetter(field)
    return lambda task: task[name] if isinstance(task, Mapping) else attribute(task)


def _kind_of(value: object) -> str:
    """Of one of numpy's values."""
    return str(getattr(getattr(value, "dtype", None), "kind", ""))


def is_date(value: object) -> bool:
    return isinstance(value, datetime) or _kind_of(value) == "M"


def key_text(key: object) -> str:
    if isinstance(key, enum.Enum):
        return key_text(key.value)
    if isinstance(key, str):
        if not key.isascii():
            key.encode()  # a lone surrogate is refused here, with its place
        return key
    if isinstance(key, (numbers.Integral, uuid.UUID)) or _kind_of(key) == "b":
        return str(key).lower()
    raise TypeError(f"a key is a str, an int, an enum or a UUID, not {type(key).__name__}")


def by_key(values: Mapping[Any, _Value] | None) -> dict[str, _Value]:
    return {key_text(key): value for key, value in (values or {}).items()}


def path_keys(path: Path) -> list[str]:
    return [key_text(key) for key in (path if isinstance(path, (tuple, list)) else (path,))]


def number(value: Any) -> float:
    """Of a duration, its seconds; of a date, those since 1970."""
    if isinstance(value, (float, int)):
        return float(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, datetime):
        return value.timestamp()
    if _kind_of(value) in ("m", "M"):
        return float(value.astype(f"{_kind_of(value)}8[us]").astype("int64") / 1e6) if value == value else math.nan
    if isinstance(value, (str, bytes)) or not hasattr(value, "__float__"):
        raise TypeError(f"expected a number, a timedelta or a datetime, not {type(value).__name__}")
    return float(value)


def seconds_or_for_ever(time: Seconds | None) -> float:
    seconds = math.inf if time is None else number(time)
    if math.isnan(seconds):
        raise ValueError("the timeout is not a number")
    return seconds


def whole(value: Any) -> int:
    if isinstance(value, float) and value.is_integer():  # as in a column that once had a gap
        value = int(value)
    if not -2**63 <= operator.index(value) < 2**63:
        raise ValueError(f"{value} does not fit in 64 bits")
    return operator.index(value)


def amounts(resources: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(resources, Mapping):
        raise TypeError(f'resources are a mapping such as {{"cpus": 4}}, not {type(resources).__name__}')
    return {key_text(name): number(amount) for name, amount in resources.items()}
