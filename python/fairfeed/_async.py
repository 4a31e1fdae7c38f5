"""A queue's calls as coroutines."""

import asyncio
import contextvars
import functools
import math
import os
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from . import _sql
from ._attempt import current_user
from ._jobs import ENDED, JobOptions, Status
from ._link import QueueError
from ._queue import Queue
from ._values import Seconds, number

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


# The threads are not the loop's own, so a slow server holds up no lookup of a host name.
@functools.cache
def _threads_of(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(16, "fairfeed-client")


def _awaitable(
    method: Callable[Concatenate[Queue, _Arguments], _Result],
) -> Callable[Concatenate["AsyncQueue", _Arguments], Coroutine[Any, Any, _Result]]:
    @functools.wraps(method)
    async def call(self: "AsyncQueue", /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        work = functools.partial(method, self._queue, *args, **kwargs)
        context = contextvars.copy_context()
        return await asyncio.get_running_loop().run_in_executor(_threads_of(os.getpid()), context.run, work)

    return call


class AsyncQueue:
    """What `Queue.aio` gives: the same calls, to be awaited. A request that has been sent goes on if you cancel it."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue

    async def submit(
        self,
        args: Sequence[str | os.PathLike[str]] | None = None,
        *,
        command: str | None = None,
        payload: str | None = None,
        **options: "Unpack[JobOptions]",
    ) -> int:
        return (await self.submit_many([{"args": args, "command": command, "payload": payload, **options}]))[0]

    async def submit_many(self, jobs: Iterable[Mapping[str, Any]]) -> list[int]:
        if self._queue._uses_sql():
            return await _sql.submit_async(self._queue._connection, jobs, current_user())
        return await _awaitable(Queue.submit_many)(self, jobs)

    async def wait(self, id: int, timeout: Seconds | None = None) -> Status:
        """It holds no thread or connection. It looks after each tenth of the time so far, or each second."""
        began, most = time.monotonic(), math.inf if timeout is None else number(timeout)
        if self._queue._link.is_offline:
            return await _awaitable(Queue.wait)(self, id, timeout)
        status = await self.status(id)
        while status.state not in ENDED:
            waited = time.monotonic() - began
            if waited >= most:
                raise TimeoutError(f"job {id} is still {status.state}")
            await asyncio.sleep(min(max(waited / 10, 0.005), 1, most - waited))
            try:
                status = await self.status(id)
            except QueueError as error:
                if error.is_refusal:
                    raise
        return status

    async def result(self, id: int, timeout: Seconds | None = None) -> Any:
        return await _awaitable(Queue._result_of)(self, await self.wait(id, timeout))

    async def fan_in(
        self, jobs: Iterable[Mapping[str, Any]], then: Mapping[str, Any], *, despite_failures: bool = False
    ) -> int:
        return (await self.submit_many(self._queue._fanned_in(jobs, then, despite_failures)))[-1]

    status = _awaitable(Queue.status)
    why = _awaitable(Queue.why)
    log = _awaitable(Queue.log)
    cancel = _awaitable(Queue.cancel)
    results = _awaitable(Queue.results)
    job = _awaitable(Queue.job)
    jobs = _awaitable(Queue.jobs)
    cancel_many = _awaitable(Queue.cancel_many)
    retry = _awaitable(Queue.retry)
    requeue = _awaitable(Queue.requeue)
    signal = _awaitable(Queue.signal)
    boost = _awaitable(Queue.boost)
    delete = _awaitable(Queue.delete)
    pause = _awaitable(Queue.pause)
    resume = _awaitable(Queue.resume)
    set_users = _awaitable(Queue.set_users)
    users = _awaitable(Queue.users)
    schedule = _awaitable(Queue.schedule)
    unschedule = _awaitable(Queue.unschedule)
    schedules = _awaitable(Queue.schedules)
    overview = _awaitable(Queue.overview)
    forecast = _awaitable(Queue.forecast)
    events = _awaitable(Queue.events)
    usage = _awaitable(Queue.usage)
    workers = _awaitable(Queue.workers)
    drain_worker = _awaitable(Queue.drain_worker)
    resume_worker = _awaitable(Queue.resume_worker)
    declare_worker_dead = _awaitable(Queue.declare_worker_dead)
    policy = _awaitable(Queue.policy)
    apply_policy = _awaitable(Queue.apply_policy)
    create_token = _awaitable(Queue.create_token)
    tokens = _awaitable(Queue.tokens)
    revoke_token = _awaitable(Queue.revoke_token)
