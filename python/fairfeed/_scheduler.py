"""Tasks go in, and come out in the order of a policy."""

import itertools
import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Generic, Literal, NamedTuple, TypeVar

from . import _core
from ._policy import Policy, Values, checked, fifo
from ._values import Path, Seconds, amounts, number, path_keys, seconds_or_for_ever, whole

Task = TypeVar("Task")
Why = Literal["shed", "expired"]

_QUEUED_WITH_DROPS, _STALE = 1, 2  # what the core's `put` returns


class Dropped(Exception):
    """A task left the queue without running. `why` is "shed" or "expired"."""

    def __init__(self, why: Why) -> None:
        super().__init__(why)
        self.why = why

    def __str__(self) -> str:
        return "the task was shed from a full queue" if self.why == "shed" else "the task waited for too long"


class NodeState(NamedTuple):
    """One node of a policy, with all that is below it counted in."""

    path: tuple[str, ...]
    waiting: int
    running: int
    held: dict[str, float]
    limit: dict[str, float]
    share: float
    usage: float
    paused: bool


class Counters(NamedTuple):
    """What has happened at or below one node. The cost and the waits, in seconds, are of the tasks that started."""

    waiting: int
    running: int
    started: int
    refused: int
    shed: int
    expired: int
    cost: float
    total_wait: float
    longest_wait: float
    recent_wait: float


class Explanation(NamedTuple):
    """Why a task is not running. `ahead` is the id of a task in its way, and `wait` the seconds to a token."""

    kind: Literal["unknown", "running", "next", "behind", "paused", "rate", "limit", "set_aside"]
    node: tuple[str, ...]
    text: str
    ahead: int | None
    wait: float | None


class Controls:
    """What can be seen and changed in a running `Scheduler`, `FairExecutor` or `Limiter`.

    A path is a key, or a tuple of the keys from the root down; `()` is the root. A change holds from the next
    pick. A value out of range, or a path that the policy cannot have, raises ValueError.
    """

    _core: _core.Scheduler

    @property
    def waiting(self) -> int:
        """How many tasks are queued."""
        return self._core.size()

    @property
    def running(self) -> int:
        """How many have started and not ended."""
        return self._core.running()

    def snapshot(self) -> list[NodeState]:
        """The root, and each node that has tasks or a usage to remember."""
        return [NodeState(*node) for node in self._core.snapshot()]

    def counters(self, path: Path = ()) -> Counters:
        """Of one node. It takes no longer when there are many tasks or keys."""
        return Counters(*self._core.counters(path_keys(path)))

    def set_share(self, path: Path, share: float) -> None:
        self._core.set_share(path_keys(path), number(share))
        self._changed()

    def set_limit(self, path: Path, capacity: Mapping[str, float]) -> None:
        """Resizes the node's own pool. Running tasks keep what they hold."""
        self._core.set_limit(path_keys(path), amounts(capacity))
        self._changed()

    def set_rate(
        self, path: Path, count: float, per: Seconds = 1, *, burst: int = 0, counts_cost: bool = False
    ) -> None:
        """Replaces the node's rates that count the same, starts or cost, or gives it one."""
        self._core.set_rate(path_keys(path), number(count), number(per), whole(burst), bool(counts_cost))
        self._changed()

    def unset_share(self, path: Path) -> None:
        """The node's share is the policy's again."""
        self._core.unset_share(path_keys(path))
        self._changed()

    def unset_limit(self, path: Path) -> None:
        self._core.unset_limit(path_keys(path))
        self._changed()

    def unset_rate(self, path: Path) -> None:
        self._core.unset_rate(path_keys(path))
        self._changed()

    def pause(self, path: Path = ()) -> None:
        """No task at or below the node starts until `resume`."""
        self._core.pause(path_keys(path))
        self._changed()

    def resume(self, path: Path = ()) -> None:
        self._core.resume(path_keys(path))
        self._changed()

    def _changed(self) -> None:
        """For those who have no thread waiting in the core."""


class Lease(Generic[Task]):
    """A task that has started, and the resources that it holds. `with lease as task:` gives them back."""

    __slots__ = ("id", "task", "_lease")

    def __init__(self, id: int, task: Task, lease: _core.Lease) -> None:
        self.id = id
        self.task = task
        self._lease = lease

    @property
    def resources(self) -> dict[str, float]:
        """Empty once closed."""
        return self._lease.resources()

    @property
    def is_open(self) -> bool:
        return self._lease.is_open()

    @property
    def cost(self) -> float:
        """What the task has cost so far. At its start, that is the `cost` that it was put with."""
        return self._lease.cost()

    def charge(self, more: float) -> None:
        """Adds to the cost, for `charge="cost"` and for rates that count cost. ValueError once closed."""
        self._lease.charge(number(more))

    def settle(self, cost: float) -> None:
        """Sets the whole cost, which refunds or charges the difference, and closes the lease."""
        self._lease.settle(number(cost))

    def close(self) -> None:
        """Ends the task, once. A lease that is dropped closes too."""
        self._lease.close()

    def __enter__(self) -> Task:
        return self.task

    def __exit__(self, *error: object) -> None:
        self._lease.close()


class Scheduler(Controls, Generic[Task]):
    """Orders tasks of any type by a policy, FIFO by default. Any number of threads may use it.

    `on_drop(task, why)` is called for each task that is shed or expires, by the call that drops it.
    """

    def __init__(self, policy: Policy | None = None, *, on_drop: Callable[[Task, Why], object] | None = None) -> None:
        first = fifo() if policy is None else checked(policy)
        self._current = first, 0  # the policy, and how many came before it
        self._core = _core.Scheduler(first._build(0))
        self._tasks: dict[int, Task] = {}
        self._ids = itertools.count(1)
        self._on_drop = on_drop
        self._replacing = threading.Lock()

    def put(
        self, task: Task, *, priority: int = 0, cost: float = 1, estimate: Seconds = 0, kind: Hashable = 0,
        max_wait: Seconds | None = None,
    ) -> int:
        """Queues a task, and returns its id. Raises Refused, or what the policy's functions do.

        A higher `priority` goes first among the tasks of one leaf. `cost` is for `charge="cost"`, and
        `estimate`, of its run time, for `charge="runtime"` and `backfill="easy"`. Under `balanced`, a task
        with no estimate is expected to take as long as its key's earlier tasks of the same `kind`. A task that
        has not started within `max_wait` expires.
        """
        terms = whole(priority), number(cost), number(estimate), hash(kind), seconds_or_for_ever(max_wait)
        return self._put(next(self._ids), task, *terms)

    def try_put(
        self, task: Task, *, priority: int = 0, cost: float = 1, estimate: Seconds = 0, kind: Hashable = 0,
        max_wait: Seconds | None = None,
    ) -> int | None:
        """As `put`, but None if the task is refused."""
        try:
            return self.put(task, priority=priority, cost=cost, estimate=estimate, kind=kind, max_wait=max_wait)
        except _core.Refused:
            return None

    def next(self) -> Lease[Task] | None:
        """Starts the next task. None if none can run now."""
        return self._wrap(self._core.next())

    def wait(self, timeout: Seconds | None = None) -> Lease[Task] | None:
        """Waits until a task can start. None after `timeout`, or once drained."""
        end = time.monotonic() + seconds_or_for_ever(timeout)
        hears_signals = threading.current_thread() is threading.main_thread()
        while (lease := self._core.wait(end - time.monotonic(), hears_signals)) is False:
            self._report_drops()
        return self._wrap(lease)

    def fileno(self) -> int:
        """A descriptor for an event loop. It becomes readable when `next` may have a task, and `next` clears it."""
        return self._core.fileno()

    def drop_expired(self) -> None:
        """`put`, `next` and `wait` do this too, so it is only for a time when nobody calls those."""
        self._core.drop_expired()
        self._report_drops()

    def set_policy(self, policy: Policy) -> None:
        """Replaces the policy, and keeps the tasks, leases, settings and usage. If it raises, nothing has changed.

        Queued tasks are read again. Running ones keep their keys, and count against the new limits.
        """
        built = checked(policy)._build(0)
        values: dict[int, Values] = {}
        with self._replacing:
            while not self._core.set_policy(built, values):  # a put that had begun may have added one
                for id, task in self._tasks.copy().items():
                    if id not in values:
                        policy._read(task, values.setdefault(id, []))
            self._current = policy, self._current[1] + 1

    def drain(self) -> None:
        """From now on `wait` gives None once the queue is empty, or all of it is held for good."""
        self._core.drain()

    def next_token(self) -> float | None:
        """The seconds until a rate lets a task through or a task expires, if either is to come."""
        return self._core.next_token()

    def remove(self, id: int) -> bool:
        """Takes a task back, so that it never runs. False if it is not queued."""
        if id not in self._tasks or not self._core.remove(id):
            return False
        del self._tasks[id]
        return True

    def remove_all(self, path: Path) -> list[Task]:
        """Takes back every task that is queued at or below the node, and returns them, oldest first."""
        return [self._tasks.pop(id) for id in self._core.remove_all(path_keys(path))]

    def reprioritize(self, id: int, priority: int) -> bool:
        """It keeps its age. False if it is not queued."""
        return id in self._tasks and self._core.reprioritize(id, whole(priority))

    def explain(self, id: int) -> Explanation:
        """Why it waits: which gate at which node, or who is ahead."""
        return Explanation(*self._core.explain(max(whole(id), 0)))

    def __iter__(self) -> Iterator[Lease[Task]]:
        """Waits for each lease in turn, until drained."""
        return iter(self.wait, None)

    def __contains__(self, id: int) -> bool:
        return id in self._tasks

    def _put(
        self, id: int, task: Task, priority: int, cost: float, estimate: float, kind: int, max_wait: float
    ) -> int:
        outcome = _STALE
        while outcome == _STALE:
            if self._replacing.locked():  # or `set_policy` might never catch up with the new tasks
                with self._replacing:
                    pass
            policy, age = self._current
            values: Values = []
            try:
                policy._read(task, values)
                self._tasks[id] = task  # first, as another thread may start it at once
                outcome = self._core.put(age, id, values, priority, cost, estimate, kind, max_wait)
            except Exception:
                if id in self._tasks:
                    del self._tasks[id]
                self._report_drops()
                raise
        if outcome == _QUEUED_WITH_DROPS:
            self._report_drops()
        return id

    def _report_drops(self) -> None:
        """An error in `on_drop` is logged, since the call that dropped the task has itself succeeded."""
        for id, why in self._core.take_drops():
            task = self._tasks.pop(id)
            try:
                if self._on_drop is not None:
                    self._on_drop(task, why)
            except Exception:
                logging.getLogger("fairfeed").exception("on_drop raised an error")

    def _wrap(self, lease: _core.Lease | None) -> Lease[Task] | None:
        self._report_drops()
        if lease is None:
            return None
        id = lease.id()
        return Lease(id, self._tasks.pop(id), lease)
