"""Finds the function that a job's payload names."""

import contextlib
import fnmatch
import functools
import inspect
import json
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._link import encoded

_MAIN = ("__main__", "__mp_main__")


@dataclass
class Registered:
    name: str
    module: str | None
    """It is None if the function was given a name, which is then all that jobs know it by."""
    function: Callable[..., Any]
    is_displaced: bool = False

    def payload(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        if self.is_displaced:
            raise ValueError(f"a job for {self.name!r} would run another function of that name; give each a name=")
        # A script may be another program's stand-in for a handler, so its own name says nothing.
        where = {} if self.module is None or self.module in _MAIN else {"module": self.module}
        return encoded({"handler": self.name, **where, "args": args, "kwargs": kwargs}).decode()

    @property
    def full_name(self) -> str:
        return self.name if (own := self._own_module()) is None else f"{own}.{self.name}"

    def is_in(self, module: str) -> bool:
        """One module may be imported as both `app.mail` and `mail`, or be run as a script."""
        own = self._own_module()
        return own is None or f".{own}".endswith(f".{module}") or f".{module}".endswith(f".{own}")

    def modules(self) -> Iterator[str | None]:
        """The modules by which a job may know it. In the last, the star stands for any package."""
        parts = own.split(".") if (own := self._own_module()) else []
        yield None
        yield from (".".join(parts[start:]) for start in range(len(parts)))
        yield ".".join(["*", *parts])

    def _own_module(self) -> str | None:
        if self.module is None or self.module not in _MAIN:
            return self.module
        main = sys.modules[self.module]
        file = getattr(main, "__file__", None)
        return main.__spec__.name if main.__spec__ else file and Path(file).stem


def handler_named_in(payload: str) -> str | None:
    try:
        call = json.loads(payload)
        return f"{call['module']}.{call['handler']}" if "module" in call else str(call["handler"])
    except (ValueError, LookupError, TypeError):
        return None


def _code_of(function: Callable[..., Any]) -> object:
    return getattr(inspect.unwrap(function), "__code__", None)


class Registry:
    def __init__(self) -> None:
        self._by_name: dict[str, dict[str | None, Registered]] = {}
        self._changes = 0

    def __bool__(self) -> bool:
        return bool(self._by_name)

    def add(self, function: Callable[..., Any], name: str | None) -> Registered:
        """A function that is defined again, as in a notebook, takes the place of the old one."""
        added = Registered(name or function.__name__, None if name else function.__module__, function)
        namesakes = self._by_name.setdefault(added.name, {})
        for other in list(namesakes.values()):
            if None not in (other.module, added.module) and other.module != added.module:
                continue
            old = other.function
            if (old.__module__, old.__qualname__) != (function.__module__, function.__qualname__):
                raise ValueError(f"there is a handler {added.name!r} already; give this one another name=")
            if old == function and other.module == added.module:
                return other
            if old != function and _code_of(old) is _code_of(function):  # both come from one factory or class
                other.is_displaced = True
                warnings.warn(f"this handler displaces another {added.name!r}; give each a name=", stacklevel=3)
            del namesakes[other.module]
        namesakes[added.module] = added
        self._changes += 1
        return added

    def lister(self, patterns: Sequence[str] | None) -> Callable[[], list[str]]:
        """Gives a function that lists the names to ask a server for. Its list is the same until a handler is added."""
        chosen = None if patterns is None else self.matching(patterns)
        names = functools.lru_cache(1)(lambda changes: list(self._names(chosen)))
        return lambda: names(self._changes)

    def _all(self) -> list[Registered]:
        return [each for namesakes in list(self._by_name.values()) for each in list(namesakes.values())]

    def matching(self, patterns: Sequence[str]) -> set[str]:
        names, chosen = {each.full_name for each in self._all()}, set()
        for pattern in patterns:
            if not (found := [pattern] if pattern in names else fnmatch.filter(names, pattern)):
                raise ValueError(f"no handler matches {pattern!r}; they have names like {min(names)!r}")
            chosen.update(found)
        return chosen

    # A name that would fit two handlers is left out, so its jobs wait for a worker that has only one.
    def _names(self, chosen: set[str] | None) -> Iterator[str]:
        for each in self._all():
            for module in each.modules() if chosen is None or each.full_name in chosen else ():
                with contextlib.suppress(LookupError):
                    if self._find(each.name, module) is each:
                        yield each.name if module is None else f"{module}.{each.name}"

    def call(self, payload: str, handler: str | None) -> Any:
        """`handler` is the name by which the queue knows the job."""
        function, args, kwargs = self._call_in(payload, handler)
        return function(*args, **kwargs)

    def check_arguments(self, payload: str) -> None:
        """Raises TypeError if the payload calls one of these handlers with arguments that it does not take."""
        with contextlib.suppress(ValueError, LookupError):
            function, args, kwargs = self._call_in(payload, None)
            # A decorator may supply some of the arguments of the function that it wraps.
            inspect.signature(function, follow_wrapped=False).bind(*args, **kwargs)

    def _call_in(self, payload: str, handler: str | None) -> tuple[Callable[..., Any], Any, Any]:
        try:
            call = json.loads(payload)
            args, kwargs, module = call.get("args", []), call.get("kwargs", {}), call.get("module")
            name = call["handler"] if handler is None else call.get("handler")
            if handler is not None and handler != (name if module is None else f"{module}.{name}"):
                module, name = None, handler  # pauses and workers go by the queue's name for the job
            if module is None and name not in self._by_name:
                module, name = self._split(name)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ValueError('its payload is not like {"handler": NAME, "args": [], "kwargs": {}}') from None
        return self._find(name, module).function, args, kwargs

    def _split(self, name: str) -> tuple[str | None, str]:
        """Takes the module off the front of a name such as `app.mail.send`."""
        dots = (index for index, letter in enumerate(name) if letter == "." and name[index + 1:] in self._by_name)
        return next(((name[:index], name[index + 1:]) for index in dots), (None, name))

    def _find(self, name: str, module: str | None) -> Registered:
        namesakes = self._by_name.get(name, {})
        if module in namesakes:
            return namesakes[module]
        found = [each for each in namesakes.values() if module is None or each.is_in(module)]
        if len(found) == 1:
            return found[0]
        modules = " and ".join(map(str, namesakes))
        if found:
            raise LookupError(f'{modules} each have a handler {name!r}, and the payload\'s "module" does not say which')
        if namesakes:
            raise LookupError(f"this worker's handler {name!r} is in {modules}, and the job is for the one in {module}")
        raise LookupError(f"this worker has no handler {name!r}")
