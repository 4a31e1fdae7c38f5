"""A thread pool that is shared fairly."""

import atexit
import functools
import math
import operator
import os
import threading
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from concurrent.futures.thread import BrokenThreadPool
from typing import Any, ParamSpec, TypeVar

from ._future import LightFuture
from ._policy import Policy, fair_share
from ._scheduler import Controls, Dropped, Scheduler, Why
from ._values import Key, Path, Seconds, seconds_or_for_ever

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_live: weakref.WeakKeyDictionary[threading.Thread, weakref.ref[Scheduler["Call"]]] = weakref.WeakKeyDictionary()
_is_exiting = False


class Call:
    """What a `FairExecutor`'s policy is shown of a task."""

    __slots__ = ("user", "fn", "args", "kwargs", "_future")

    def __init__(
        self, user: Key, fn: Callable[..., Any], args: Any, kwargs: Any, future: Future[Any]
    ) -> None:
        self.user = user
        self.fn = fn
        self.args: tuple[Any, ...] = args
        self.kwargs: dict[str, Any] = kwargs
        self._future = future

    def _run(self) -> None:
        if not self._future.set_running_or_notify_cancel():
            return
        try:
            result = self.fn(*self.args, **self.kwargs)
        except BaseException as error:
            self._future.set_exception(error)
            del self._future  # it holds the traceback, which holds this call
        else:
            self._future.set_result(result)

    def _refuse(self, cause: BaseException) -> None:
        if self._future.set_running_or_notify_cancel():
            error = BrokenThreadPool("the initializer of its thread failed")
            error.__cause__ = cause
            self._future.set_exception(error)

    def _drop(self, why: Why) -> None:
        if self._future.set_running_or_notify_cancel():
            self._future.set_exception(Dropped(why))


class _QueuedFuture(LightFuture[_Result]):
    """Cancelling it takes its call out of the queue, so that its user is not charged."""

    _calls: Scheduler[Call]
    _id: int

    def cancel(self) -> bool:
        was_queued = self._calls.remove(self._id)
        is_cancelled = super().cancel()
        if was_queued:
            self.set_running_or_notify_cancel()
        return is_cancelled


def by_user(shares: Mapping[Any, float] | None, policy: Policy | None) -> Policy:
    """Users share run time. With no burst, a newcomer that floods cannot hold up the others either."""
    if policy is None:
        return fair_share(operator.attrgetter("user"), shares=shares, charge="runtime", burst=0)
    if shares is not None:
        raise ValueError("give either shares or a policy, which has shares of its own")
    return policy


def _cancel_queued(calls: Scheduler[Call], path: Path = ()) -> int:
    queued = calls.remove_all(path)
    for call in queued:
        call._future.cancel()
        call._future.set_running_or_notify_cancel()
    return len(queued)


class _Alarm:
    """Drops expired calls while all the threads are busy. Its own thread runs only while a deadline is to come."""

    def __init__(self, calls: Scheduler[Call]) -> None:
        self._calls = calls
        self._moved = threading.Condition()
        self._is_running = False

    def set(self) -> None:
        with self._moved:
            self._moved.notify()
            if not self._is_running:
                threading.Thread(target=self._run, name="FairExecutor_alarm", daemon=True).start()
                self._is_running = True

    def _run(self) -> None:
        while True:
            with self._moved:
                delay = self._calls.next_token()
                if delay is None:
                    self._is_running = False
                    return
                self._moved.wait(delay)
            self._calls.drop_expired()


def _serve(calls: Scheduler[Call], prepare: Callable[[], object]) -> None:
    wait, take = calls._core.wait, calls._tasks.pop
    run: Callable[[Call], None] = Call._run
    try:
        prepare()
    except BaseException as error:
        run = functools.partial(Call._refuse, cause=error)
    while (lease := wait(math.inf, False)) is not None:
        calls._report_drops()
        if lease is False:
            continue
        try:
            run(take(lease.id()))
        finally:
            lease.close()
    _cancel_queued(calls)  # those that are paused


def _finish_all() -> None:
    global _is_exiting
    _is_exiting = True
    threads = dict(_live)
    for reference in threads.values():
        if calls := reference():
            calls.drain()
    for thread in threads:
        thread.join()


# The hook of ThreadPoolExecutor runs before atexit's, and also in a process that multiprocessing started.
getattr(threading, "_register_atexit", atexit.register)(_finish_all)
os.register_at_fork(after_in_child=_live.clear)


class FairExecutor(Executor, Controls):
    """A `ThreadPoolExecutor` whose tasks carry a user.

    Users share the threads' time, equally or by `shares`. A `policy` takes the place of that, and is shown
    each task as a `Call`. Tasks that are paused at shutdown are cancelled.
    """

    def __init__(
        self,
        max_workers: int | None = None,
        thread_name_prefix: str = "FairExecutor",
        initializer: Callable[..., object] | None = None,
        initargs: tuple[Any, ...] = (),
        *,
        shares: Mapping[Any, float] | None = None,
        policy: Policy | None = None,
    ) -> None:
        if max_workers is not None and max_workers <= 0:
            raise ValueError("max_workers must be greater than 0")
        self._max_workers = max_workers or min(32, (os.cpu_count() or 1) + 4)
        self._prefix = thread_name_prefix
        self._prepare = functools.partial(initializer or (lambda *args: None), *initargs)
        self._calls = Scheduler[Call](by_user(shares, policy), on_drop=Call._drop)
        self._alarm = _Alarm(self._calls)
        self._core = self._calls._core
        self._threads: list[threading.Thread] = []
        self._lock = threading.RLock()  # the callback of a future that is shed may submit another
        self._is_shut = False
        weakref.finalize(self, self._calls.drain).atexit = False

    def submit_as(
        self, user: Key, fn: Callable[_Arguments, _Result], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> Future[_Result]:
        """Queues `fn(*args, **kwargs)`, and charges `user` for it."""
        return self._submit(user, fn, args, kwargs, math.inf)

    def _submit(
        self, user: Key, fn: Callable[..., _Result], args: Any, kwargs: Any, max_wait: float
    ) -> Future[_Result]:
        calls = self._calls
        id = next(calls._ids)
        future: _QueuedFuture[_Result] = _QueuedFuture()
        future._calls, future._id = calls, id
        with self._lock:
            if self._is_shut or _is_exiting:
                raise RuntimeError("cannot schedule new futures after shutdown")
            if len(self._threads) < self._max_workers and len(calls._tasks) + self.running >= len(self._threads):
                self._add_thread()
            calls._put(id, Call(user, fn, args, kwargs, future), 0, 1.0, 0.0, 0, max_wait)
        if max_wait != math.inf:
            self._alarm.set()
        return future

    def submit(
        self, fn: Callable[_Arguments, _Result], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> Future[_Result]:
        """The same, for the user whose name is empty."""
        return self.submit_as("", fn, *args, **kwargs)

    def for_user(self, user: Key, *, max_wait: Seconds | None = None) -> Executor:
        """An executor on the same threads, whose tasks are all this user's: for `map` or `run_in_executor`.

        The future of a task that has not started within `max_wait` raises Dropped. Shutting it down does nothing.
        """
        return _AsUser(self, user, seconds_or_for_ever(max_wait))

    def cancel_all(self, path: Path) -> int:
        """Cancels every task that is queued at or below the node, and returns how many there were."""
        return _cancel_queued(self._calls, path)

    def set_policy(self, policy: Policy) -> None:
        """As `Scheduler.set_policy`."""
        self._calls.set_policy(policy)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._lock:
            self._is_shut = True
        if cancel_futures:
            _cancel_queued(self._calls)
        self._calls.drain()
        for thread in self._threads if wait else ():
            thread.join()

    # They are daemons only so that the interpreter reaches `_finish_all`, which waits for them.
    def _add_thread(self) -> None:
        name = f"{self._prefix}_{len(self._threads)}"
        thread = threading.Thread(target=_serve, args=(self._calls, self._prepare), name=name, daemon=True)
        thread.start()
        self._threads.append(thread)
        _live[thread] = weakref.ref(self._calls)


class _AsUser(Executor):
    def __init__(self, executor: FairExecutor, user: Key, max_wait: float) -> None:
        self._executor = executor
        self._user = user
        self._max_wait = max_wait

    def submit(
        self, fn: Callable[_Arguments, _Result], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> Future[_Result]:
        return self._executor._submit(self._user, fn, args, kwargs, self._max_wait)
