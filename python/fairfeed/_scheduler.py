"""Tasks go in, and come out in the order of a policy."""

import itertools
import math
import threading
from collections.abc import Hashable, Iterator, Mapping
from typing import Generic, Literal, NamedTuple, TypeVar

from . import _core
from ._policy import Policy, Values, checked, fifo
from ._values import Path, Seconds, amounts, number, path_keys, whole

Task = TypeVar("Task")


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

    def set_share(self, path: Path, share: float) -> None:
        self._core.set_share(path_keys(path), number(share))
        self._changed()

    def set_limit(self, path: Path, capacity: Mapping[str, float]) -> None:
        """Resizes the node's own pool. Running tasks keep what they hold."""
        self._core.set_limit(path_keys(path), amounts(capacity))
        self._changed()

    def set_rate(self, path: Path, count: float, per: Seconds = 1, *, burst: int = 0) -> None:
        """Replaces the node's rates, or gives it one."""
        self._core.set_rate(path_keys(path), number(count), number(per), whole(burst))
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

    def close(self) -> None:
        """Ends the task, once. A lease that is dropped closes too."""
        self._lease.close()

    def __enter__(self) -> Task:
        return self.task

    def __exit__(self, *error: object) -> None:
        self._lease.close()


class Scheduler(Controls, Generic[Task]):
    """Orders tasks of any type by a policy, FIFO by default. Any number of threads may use it."""

    def __init__(self, policy: Policy | None = None) -> None:
        self._policy = fifo() if policy is None else checked(policy)
        self._core = _core.Scheduler(self._policy._build(0))
        self._tasks: dict[int, Task] = {}
        self._ids = itertools.count(1)

    def put(
        self, task: Task, *, priority: int = 0, cost: float = 1, estimate: Seconds = 0, kind: Hashable = 0
    ) -> int:
        """Queues a task, and returns its id. Raises Refused, or what the policy's functions do.

        A higher `priority` goes first among the tasks of one leaf. `cost` is for `charge="cost"`, and
        `estimate`, of its run time, for `charge="runtime"` and `backfill="easy"`. Under `balanced`, a task
        with no estimate is expected to take as long as its key's earlier tasks of the same `kind`.
        """
        return self._put(next(self._ids), task, whole(priority), number(cost), number(estimate), hash(kind))

    def next(self) -> Lease[Task] | None:
        """Starts the next task. None if none can run now."""
        return self._wrap(self._core.next())

    def wait(self, timeout: Seconds | None = None) -> Lease[Task] | None:
        """Waits until a task can start. None after `timeout`, or once drained."""
        seconds = math.inf if timeout is None else number(timeout)
        if math.isnan(seconds):
            raise ValueError("the timeout is not a number")
        return self._wrap(self._core.wait(seconds, threading.current_thread() is threading.main_thread()))

    def drain(self) -> None:
        """From now on `wait` gives None once the queue is empty, or all of it is held for good."""
        self._core.drain()

    def next_token(self) -> float | None:
        """The seconds until a rate lets a task through, if one is holding any back."""
        return self._core.next_token()

    def remove(self, id: int) -> bool:
        """Takes a task back, so that it never runs. False if it is not queued."""
        if id not in self._tasks or not self._core.remove(id):
            return False
        del self._tasks[id]
        return True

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

    def _put(self, id: int, task: Task, priority: int, cost: float, estimate: float, kind: int = 0) -> int:
        values: Values = []
        self._policy._read(task, values)
        self._tasks[id] = task  # first, as another thread may start it at once
        try:
            self._core.put(id, values, priority, cost, estimate, kind)
        except Exception:
            del self._tasks[id]
            raise
        return id

    def _wrap(self, lease: _core.Lease | None) -> Lease[Task] | None:
        if lease is None:
            return None
        id = lease.id()
        return Lease(id, self._tasks.pop(id), lease)
