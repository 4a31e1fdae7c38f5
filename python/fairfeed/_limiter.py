"""A semaphore for asyncio that is shared fairly."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any

from ._executor import by_user
from ._policy import Policy, resource_managed
from ._scheduler import Controls, Dropped, Lease, Scheduler, Why
from ._values import Key, Seconds


@dataclass(frozen=True, eq=False)
class Request:
    """What a `Limiter`'s policy is shown of a wait for a slot."""

    user: Key
    size: float
    labels: Mapping[str, Any]
    _granted: "asyncio.Future[Lease[Request]]"

    def _drop(self, why: Why) -> None:
        if not self._granted.cancelled():
            self._granted.set_exception(Dropped(why))


class Limiter(Controls):
    """Lets `slots` coroutines in at once: `async with limiter.slot(user):`.

    Users share the time that slots are held, equally or by `shares`. A `policy` takes the place of that, and
    is shown each wait as a `Request`. `set_limit((), {"slots": n})` resizes it. Like a Semaphore, it is for
    one event loop, and is not thread-safe.
    """

    def __init__(
        self, slots: float, *, shares: Mapping[Any, float] | None = None, policy: Policy | None = None
    ) -> None:
        self._slots = {"slots": slots}
        limited = resource_managed(by_user(shares, policy), self._slots, "size")
        self._requests = Scheduler[Request](limited, on_drop=Request._drop)
        self._core = self._requests._core
        self._timer: asyncio.TimerHandle | None = None
        self._listener: asyncio.AbstractEventLoop | None = None

    def set_policy(self, policy: Policy) -> None:
        """As `Scheduler.set_policy`. The number of slots stays the same."""
        self._requests.set_policy(resource_managed(policy, self._slots, "size"))
        self._changed()

    @contextlib.asynccontextmanager
    async def slot(
        self,
        user: Key,
        *,
        size: float = 1,
        priority: int = 0,
        cost: float = 1,
        estimate: Seconds = 0,
        labels: Mapping[str, Any] | None = None,
        max_wait: Seconds | None = None,
    ) -> AsyncIterator[Lease[Request]]:
        """Waits for `size` slots, and holds them for the block. A wait that is cancelled costs nothing.

        It gives the lease, which the block can `charge` or `settle`. Raises Refused if the slots could never be
        free or the queue is full, and Dropped if the wait is shed or expires. The other arguments are as for
        `Scheduler.put`.
        """
        granted: asyncio.Future[Lease[Request]] = asyncio.get_running_loop().create_future()
        request = Request(user, size, labels or {}, granted)
        id = self._requests.put(request, priority=priority, cost=cost, estimate=estimate, max_wait=max_wait)
        try:
            self._changed()
            yield await granted
        finally:
            if granted.done() and not granted.cancelled() and granted.exception() is None:
                granted.result().close()
            else:
                self._requests.remove(id)
            self._changed()

    def _changed(self) -> None:
        requests = self._requests
        while lease := requests.next():
            if lease.task._granted.cancelled():
                lease.close()
            else:
                lease.task._granted.set_result(lease)
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        if (delay := requests.next_token()) is not None:
            self._timer = asyncio.get_running_loop().call_later(delay, self._changed)

        # While anyone waits, a lease or a shared pool may free room with no other word to this loop.
        if requests._tasks and self._listener is None:
            self._listener = next(iter(requests._tasks.values()))._granted.get_loop()
            self._listener.add_reader(requests, self._changed)
        elif not requests._tasks and self._listener is not None:
            self._listener.remove_reader(requests)
            self._listener = None
