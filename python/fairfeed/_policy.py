"""The builders of policies."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

from . import _core
from ._values import Field, Seconds, amounts, by_key, getter, key_text, number, whole

Values = list[str | float | dict[str, float]]


@dataclass(frozen=True, repr=False, eq=False)
class Policy:
    """A tree of small schedulers, made by nesting the builders. It never changes, and can be used again.

    A builder's `key` or `demand` is a function of a task, or the name of the task's attribute or item. It is
    called once, when the task is put.
    """

    _build: Callable[[int], _core.Policy]  # given how many values the nodes above it read
    _read: Callable[[Any, Values], None]  # adds those that it reads of a task


class SharedPool:
    """Resources that several nodes or schedulers draw on: `SharedPool({"connections": 8})`."""

    def __init__(self, capacity: Mapping[str, float]) -> None:
        self._pool = _core.SharedPool(amounts(capacity))

    def resize(self, capacity: Mapping[str, float]) -> None:
        """Sets the capacity of the resources named. Running tasks keep what they hold."""
        self._pool.resize(amounts(capacity))

    @property
    def capacity(self) -> dict[str, float]:
        return self._pool.capacity()

    @property
    def available(self) -> dict[str, float]:
        return self._pool.available()


def checked(policy: Policy) -> Policy:
    if not isinstance(policy, Policy):
        raise TypeError(f"expected a policy such as fifo(), not {type(policy).__name__}")
    return policy


def _tried(policy: Policy) -> Policy:
    policy._build(0)  # so that a bad setting is refused on the line that has it
    return policy


def _keyed(
    key: Field,
    each: Policy | None,
    children: Mapping[Any, Policy] | None,
    build: Callable[[int, _core.Policy, dict[str, _core.Policy]], _core.Policy],
) -> Policy:
    key_of = getter(key)
    usual = fifo() if each is None else checked(each)
    own = {name: checked(child) for name, child in by_key(children).items()}

    def read(task: Any, values: Values) -> None:
        found = key_of(task)
        text = found if type(found) is str and found.isascii() else key_text(found)
        values.append(text)
        own.get(text, usual)._read(task, values)

    def build_at(at: int) -> _core.Policy:
        return build(at, usual._build(at + 1), {name: child._build(at + 1) for name, child in own.items()})

    return _tried(Policy(build_at, read))


def fifo() -> Policy:
    """The highest priority first, then the oldest."""
    return Policy(lambda at: _core.fifo(), lambda task, values: None)


def ordered_by(key: Field) -> Policy:
    """The highest priority first, then the lowest `key`, then the oldest: shortest first, or by deadline."""
    key_of = getter(key)
    return Policy(_core.ordered_by, lambda task, values: values.append(number(key_of(task))))


def partitioned(
    key: Field,
    each: Policy | None = None,
    *,
    priority: Mapping[Any, int] | None = None,
    children: Mapping[Any, Policy] | None = None,
) -> Policy:
    """Keys take turns, each with a policy of its own made from `each`, or from its entry in `children`.

    Keys of a higher `priority` go first; the others have 0.
    """
    levels = {name: whole(level) for name, level in by_key(priority).items()}
    return _keyed(key, each, children, lambda at, usual, own: _core.partitioned(at, usual, own, levels))


def fair_share(
    key: Field,
    each: Policy | None = None,
    *,
    shares: Mapping[Any, float] | None = None,
    default_share: float = 1,
    charge: Literal["jobs", "runtime", "work", "cost"] = "jobs",
    burst: int = 1000,
    half_life: Seconds = 0,
    size_weight: float = 0,
    aging: Seconds = 0,
    learn_runtimes: bool = False,
    children: Mapping[Any, Policy] | None = None,
) -> Policy:
    """The key with the lowest usage goes next. Starting a task adds its charge over the key's share.

    The charge is 1, the seconds until its lease closes, those times its largest fraction of the root's pool,
    or its cost. A newcomer gets at most `burst` tasks before it takes turns. `balanced` describes the other
    settings, which are off here.
    """
    if charge not in _core.Charge.__members__:
        raise ValueError(f'the charge is "jobs", "runtime", "work" or "cost", not {charge!r}')
    settings = (
        amounts(by_key(shares)), number(default_share), _core.Charge.__members__[charge], whole(burst),
        number(half_life), number(size_weight), number(aging), bool(learn_runtimes),
    )
    return _keyed(key, each, children, lambda at, usual, own: _core.fair_share(at, usual, own, *settings))


def balanced(
    key: Field,
    each: Policy | None = None,
    *,
    shares: Mapping[Any, float] | None = None,
    default_share: float = 1,
    half_life: Seconds = timedelta(days=7),
    size_weight: float = 0.5,
    aging: Seconds = timedelta(days=1),
    children: Mapping[Any, Policy] | None = None,
) -> Policy:
    """A `fair_share` of work that suits tasks of any size, and learns how long they take.

    Past usage counts against a key, and halves in `half_life`. Small tasks go first, the more so the higher
    `size_weight` is. A task that has waited for `aging` has made up half of what its key is behind.
    """
    return fair_share(
        key, each, shares=shares, default_share=default_share, charge="work", burst=4, half_life=half_life,
        size_weight=size_weight, aging=aging, learn_runtimes=True, children=children,
    )


def drf(
    key: Field,
    each: Policy | None = None,
    *,
    shares: Mapping[Any, float] | None = None,
    default_share: float = 1,
    children: Mapping[Any, Policy] | None = None,
) -> Policy:
    """Dominant resource fairness: the key that now holds the least, over its share, goes next."""
    settings = amounts(by_key(shares)), number(default_share)
    return _keyed(key, each, children, lambda at, usual, own: _core.drf(at, usual, own, *settings))


def resource_managed(
    policy: Policy,
    pool: Mapping[str, float] | SharedPool,
    demand: Field | Mapping[str, Field] | None = None,
    *,
    backfill: Literal["off", "bounded", "easy"] = "bounded",
    max_bypass: int = 64,
    max_lead: float = math.inf,
) -> Policy:
    """`policy`, but a task starts only if `pool` has room, and holds that room until its lease closes.

    Each node made from this has a mapping's resources to itself. `demand` gives the amount of the pool's only
    resource, or maps the names of several to such fields; without it a task needs 1 of each. `backfill` says
    who may pass a task that does not fit: no one, any until it has been passed `max_bypass` times or led by
    `max_lead` of usage, or those whose estimates show that they cannot delay it.
    """
    inner = checked(policy)
    room: _core.SharedPool | dict[str, float] = pool._pool if isinstance(pool, SharedPool) else amounts(pool)
    passing = {
        "off": _core.Backfill.off(),
        "bounded": _core.Backfill.bounded(whole(max_bypass), number(max_lead)),
        "easy": _core.Backfill.easy(),
    }.get(backfill)
    if passing is None:
        raise ValueError(f'the backfill is "off", "bounded" or "easy", not {backfill!r}')
    mode = passing
    if demand is None:
        return _tried(Policy(lambda at: _core.resource_managed(inner._build(at), room, None, False, mode), inner._read))

    demand_of = _demand_reader(demand)

    def read(task: Any, values: Values) -> None:
        values.append(demand_of(task))
        inner._read(task, values)

    def build_at(at: int) -> _core.Policy:
        return _core.resource_managed(inner._build(at + 1), room, at, isinstance(demand, Mapping), mode)

    return _tried(Policy(build_at, read))


def _demand_reader(demand: Field | Mapping[str, Field]) -> Callable[[Any], float | dict[str, float]]:
    if isinstance(demand, Mapping):
        getters = {name: getter(field) for name, field in by_key(demand).items()}
        return lambda task: {name: number(amount_of(task)) for name, amount_of in getters.items()}
    only = getter(demand)
    return lambda task: number(only(task))


def rate_limited(
    policy: Policy, count: float, per: Seconds = 1, *, burst: int = 0, counts_cost: bool = False
) -> Policy:
    """`policy`, but no more than `count` starts in `per` seconds, and `burst` at one instant (0 for `count`).

    With `counts_cost`, the tasks' costs are counted instead of their starts. Each node made from this has a
    bucket of its own, which starts full.
    """
    inner, rate = checked(policy), (number(count), number(per), whole(burst), bool(counts_cost))
    return _tried(Policy(lambda at: _core.rate_limited(inner._build(at), *rate), inner._read))


def bounded(policy: Policy, max_waiting: int) -> Policy:
    """`policy`, but at most `max_waiting` tasks wait in each node made from this.

    When one more is put, the last task of the key that has the most waiting for its share is shed. If that is
    the new task, it is refused with QueueFull.
    """
    inner, most = checked(policy), max(whole(max_waiting), 0)
    return _tried(Policy(lambda at: _core.bounded(inner._build(at), most), inner._read))
