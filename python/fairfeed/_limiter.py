"""A semaphore for asyncio that is shared fairly."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any

from ._executor import by_user
from ._policy import Policy, resource_managed
from ._scheduler import Controls, Lease, Scheduler
from ._values import Key, Seconds

_SHARED_POOL_POLL = 0.005  # others free it with no word to this loop


@dataclass(frozen=True, eq=False)
class Request:
    """What a `Limiter`'s policy is shown of a wait for a slot."""

    user: Key
    size: float
    labels: Mapping[str, Any]
    _granted: "asyncio.Future[Lease[Request]]"


class Limiter(Controls):
    """Lets `slots` coroutines in at once: `async with limiter.slot(user):`.

    Users share the time that slots are held, equally or by `shares`. A `policy` takes the place of that, and
    is shown each wait as a `Request`. `set_limit((), {"slots": n})` resizes it. Like a Semaphore, it is for
    one event loop, and is not thread-safe.
    """

    def __init__(
        self, slots: float, *, shares: Mapping[Any, float] | None = None, policy: Policy | None = None
    ) -> None:
        self._requests = Scheduler[Request](resource_managed(by_user(shares, policy), {"slots": slots}, "size"))
        self._core = self._requests._core
        self._timer: asyncio.TimerHandle | None = None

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
    ) -> AsyncIterator[None]:
        """Waits for `size` slots, and holds them for the block. A wait that is cancelled costs nothing.

        Raises Refused if they could never be free. The other arguments are as for `Scheduler.put`.
        """
        granted: asyncio.Future[Lease[Request]] = asyncio.get_running_loop().create_future()
        request = Request(user, size, labels or {}, granted)
        id = self._requests.put(request, priority=priority, cost=cost, estimate=estimate)
        try:
            self._changed()
            await granted
            yield
        finally:
            if granted.done() and not granted.cancelled():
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
        if not requests._tasks:
            return
        delay = _SHARED_POOL_POLL if requests._policy._has_shared_pool else requests.next_token()
        if delay is not None:
            self._timer = asyncio.get_running_loop().call_later(delay, self._changed)
