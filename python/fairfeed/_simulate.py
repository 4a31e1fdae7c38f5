"""What a policy would do with some tasks, on a virtual clock."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar

from . import _core
from ._policy import Policy, Values, checked
from ._values import Field, amounts, by_key, getter, is_date, key_text, number, whole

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


def _read_each(tasks: list[Any], what: str, read: Callable[[Any], _Result]) -> list[_Result]:
    values = []
    try:
        for task in tasks:
            values.append(read(task))
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise ValueError(f"cannot read {what} of task {len(values)}: {type(error).__name__}: {error}") from error
    return values


def _column(tasks: list[Any], given: Field | None, name: str, convert: Callable[[Any], Any], usual: Any) -> list[Any]:
    if given is None and tasks and not (name in tasks[0] if isinstance(tasks[0], Mapping) else hasattr(tasks[0], name)):
        return [usual] * len(tasks)
    value_of = getter(given or name)
    return _read_each(tasks, f"the {name}", lambda task: convert(value_of(task)))


def _amount(value: Any) -> float:
    amount = number(value)
    if not amount >= 0:
        raise ValueError(f"{value} is not a number from zero up")
    return amount


def _arrivals(tasks: list[Any], given: Field | None) -> list[float]:
    times = _column(tasks, given, "arrival", lambda time: (_amount(time), is_date(time)), (0, False))
    origin = min((time for time, is_a_date in times if is_a_date), default=0)
    return [round(time - origin, 6) for time, _ in times]


def _values_for(policy: Policy, task: Any) -> Values:
    values: Values = []
    policy._read(task, values)
    return values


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
    to where the policy does not; it changes no order. A SharedPool of the policy is really drawn on, so give it
    one that is not in use. Raises ValueError, which names the task, for a value that cannot be read.
    """
    if workers is not None and whole(workers) <= 0:
        raise ValueError("workers must be greater than 0, or None for no limit but the policy's")
    listed: list[Any] = tasks.to_dict("records") if hasattr(tasks, "to_dict") else list(tasks)
    tree, entitled = checked(policy)._build(0), amounts(by_key(shares))
    users, arrivals = _column(listed, user, "user", key_text, ""), _arrivals(listed, arrival)
    rows: list[Any] = list(zip(
        _read_each(listed, "the policy's fields", lambda task: _values_for(policy, task)),
        users,
        arrivals,
        _column(listed, runtime, "runtime", _amount, None),
        _column(listed, priority, "priority", whole, 0),
        _column(listed, cost, "cost", _amount, 1),
        _column(listed, estimate, "estimate", _amount, 0),
    ))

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
