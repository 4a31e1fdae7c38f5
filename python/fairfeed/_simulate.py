"""What a policy would do with some tasks, on a virtual clock."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from . import _core
from ._policy import Policy, Values, checked
from ._values import Field, amounts, by_key, getter, key_text, number, whole

Row = dict[str, Any]
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Simulation:
    """Each list is rows for `pandas.DataFrame`. `task` is a position among the tasks given."""

    overall: Row
    users: list[Row] = field(repr=False)
    jobs: list[Row] = field(repr=False)
    """task, user, arrival_s, start_s, finish_s and wait_s, in the order in which they started."""
    skipped: list[Row] = field(repr=False)
    """task and why, for those that the policy refused or never let start."""


def _column(tasks: list[Any], given: Field | None, name: str, usual: Any) -> list[Any]:
    if given is None and tasks and not (name in tasks[0] if isinstance(tasks[0], Mapping) else hasattr(tasks[0], name)):
        return [usual] * len(tasks)
    return list(map(getter(given or name), tasks))


def _interruptibly(work: Callable[[], _Result]) -> _Result:
    done: Future[_Result] = Future()

    def run() -> None:
        try:
            done.set_result(work())
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return done.result()


def simulate(
    policy: Policy,
    tasks: Iterable[Any],
    *,
    workers: int | None = None,
    runtime: Field = "runtime",
    arrival: Field | None = None,
    user: Field | None = None,
    priority: Field | None = None,
    cost: Field | None = None,
    estimate: Field | None = None,
    shares: Mapping[Any, float] | None = None,
) -> Simulation:
    """Runs the same code as a `Scheduler` on `tasks`, which may be a DataFrame, with `workers` at once.

    A field that is not given is the task's own of that name, if the first task has one. Times are seconds or
    timedeltas, and arrivals that are datetimes count from the earliest. `shares` says what users are entitled
    to where the policy does not; it changes no order.
    """
    if workers is not None and whole(workers) <= 0:
        raise ValueError("workers must be greater than 0, or None for no limit but the policy's")
    listed: list[Any] = tasks.to_dict("records") if hasattr(tasks, "to_dict") else list(tasks)
    values: list[Values] = [[] for _ in listed]
    read = checked(policy)._read
    for task, own in zip(listed, values):
        read(task, own)
    users = list(map(key_text, _column(listed, user, "user", "")))
    times = _column(listed, arrival, "arrival", 0)
    origin = number(min(times)) if times and isinstance(times[0], datetime) else 0
    arrivals = [round(number(time) - origin, 6) for time in times]
    rows: list[Any] = list(zip(
        values,
        users,
        arrivals,
        map(number, map(getter(runtime), listed)),
        map(whole, _column(listed, priority, "priority", 0)),
        map(number, _column(listed, cost, "cost", 1)),
        map(number, _column(listed, estimate, "estimate", 0)),
    ))

    tree, entitled = policy._build(0), amounts(by_key(shares))
    overall, by_user, runs, skipped = _interruptibly(lambda: _core.simulate(tree, rows, workers or 0, entitled))
    jobs = [
        {
            "task": task,
            "user": users[task],
            "arrival_s": arrivals[task],
            "start_s": start,
            "finish_s": finish,
            "wait_s": round(start - arrivals[task], 6),
        }
        for task, start, finish in runs
    ]
    return Simulation(overall, by_user, jobs, skipped)
