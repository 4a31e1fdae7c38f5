"""A Future that is cheap to make. Most of an empty task's time goes to its Future's Condition."""

import _thread
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

_Result = TypeVar("_Result")

_FRESH = vars(Future())
_IS_AS_KNOWN = _FRESH.keys() == {"_condition", "_state", "_result", "_exception", "_waiters", "_done_callbacks"}


class _Condition(_thread.RLock):  # type: ignore[name-defined, misc]
    """A plain lock, until somebody waits."""

    __slots__ = ("_real",)

    def __init__(self) -> None:
        self._real: threading.Condition | None = None

    def wait(self, timeout: float | None = None) -> bool:
        self._real = self._real or threading.Condition(self)
        return self._real.wait(timeout)

    def notify_all(self) -> None:
        if self._real is not None:
            self._real.notify_all()


class LightFuture(Future[_Result]):
    if _IS_AS_KNOWN:  # under a Python whose Future has other members, it is an ordinary one
        _state = _FRESH["_state"]
        _result = _exception = None
        _done_callbacks: Sequence[Any] = ()

        def __init__(self) -> None:
            self._condition = _Condition()
            self._waiters: list[Any] = []

        def add_done_callback(self, fn: Callable[[Future[_Result]], object]) -> None:
            with self._condition:
                if isinstance(self._done_callbacks, tuple):
                    self._done_callbacks = []
            super().add_done_callback(fn)
