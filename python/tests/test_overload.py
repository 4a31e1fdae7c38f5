import asyncio
import select
import threading
import time

import pytest

from fairfeed import (
    Dropped, FairExecutor, Limiter, QueueFull, Refused, Scheduler, SharedPool, bounded, fair_share, fifo, partitioned,
    rate_limited, resource_managed,
)


def drained(tasks):
    return [lease.task for lease in iter(tasks.next, None)]


def test_users_share_a_cost_that_is_known_only_at_the_end():
    tasks = Scheduler(fair_share(str, charge="cost", burst=0))
    costs, had = {"a": 10, "b": 100}, {"a": 0, "b": 0}
    for user in "ab" * 1000:
        tasks.put(user)
    for _ in range(1000):
        lease = tasks.next()
        lease.charge(4)
        assert lease.cost == 5
        lease.settle(costs[lease.task])
        had[lease.task] += costs[lease.task]
    assert had["a"] == pytest.approx(had["b"], rel=0.05)
    assert tasks.counters("a").cost == pytest.approx(had["a"])
    with pytest.raises(ValueError, match="closed"):
        lease.charge(1)


def test_a_rate_counts_cost_until_it_is_unset():
    tasks = Scheduler(rate_limited(fifo(), 100, 3600, counts_cost=True))
    tasks.set_rate((), 50, 3600, counts_cost=True)
    for task in range(9):
        tasks.put(task, cost=30)
    assert drained(tasks) == [0, 1]
    tasks.set_policy(fifo())
    assert drained(tasks) == []
    tasks.unset_rate(())
    assert len(drained(tasks)) == 7


def test_the_heaviest_user_is_shed(caplog):
    dropped = []
    policy = bounded(partitioned(lambda task: task[0]), 3)
    tasks = Scheduler(policy, on_drop=lambda *drop: dropped.append(drop) or 1 / 0)
    ids = [tasks.put(task) for task in ("a1", "a2", "a3", "b1")]
    assert dropped == [("a3", "shed")] and ids[2] not in tasks
    assert "ZeroDivisionError" in caplog.text
    assert tasks.try_put("a4") is None
    with pytest.raises(QueueFull, match="full") as refusal:
        tasks.put("a5")
    assert isinstance(refusal.value, Refused)
    assert tasks.counters("a")[:5] == (2, 0, 0, 2, 1)
    assert tasks.remove_all("a") == ["a1", "a2"]
    assert drained(tasks) == ["b1"]


def test_a_thread_that_waits_reports_an_expiry_and_goes_on_waiting():
    tasks = Scheduler(on_drop=lambda task, why: (tasks.put(why), tasks.resume()))
    tasks.pause()
    tasks.put("late", max_wait=0.02)
    assert tasks.wait().task == "expired"


def test_the_descriptor_is_readable_when_another_scheduler_frees_room():
    pool = SharedPool({"seats": 1})
    ours, other = (Scheduler(resource_managed(fifo(), pool)) for _ in range(2))
    other.put("first")
    held = other.next()
    ours.put("second")
    assert select.select([ours], [], [], 0)[0] and ours.next() is None
    assert not select.select([ours], [], [], 0)[0]
    threading.Timer(0.01, held.close).start()
    assert select.select([ours], [], [])[0] and ours.next().task == "second"


def test_the_policy_is_replaced_while_other_threads_put():
    def slowly(task):
        time.sleep(0)
        return task % 3

    policies = [partitioned(slowly), fair_share(slowly, resource_managed(partitioned(str), {"n": 9}, slowly)), fifo()]
    tasks = Scheduler()
    putters = [threading.Thread(target=lambda at=at: [tasks.put(at + n) for n in range(300)]) for at in (0, 300)]
    for putter in putters:
        putter.start()
    while any(putter.is_alive() for putter in putters):
        for policy in policies:
            tasks.set_policy(policy)
    with pytest.raises(ZeroDivisionError):
        tasks.set_policy(partitioned(lambda task: 1 // task))
    assert sorted(drained(tasks)) == list(range(600))


def test_an_executors_futures_tell_of_drops_while_its_threads_are_busy():
    started, may_end = threading.Event(), threading.Event()
    with FairExecutor(1, policy=bounded(partitioned("user"), 3)) as pool:
        pool.submit_as("a", lambda: (started.set(), may_end.wait()))
        try:
            started.wait()
            assert pool.for_user("c", max_wait=0.01).submit(int).exception().why == "expired"
            queued = [pool.submit_as("a", int) for _ in range(3)]
            newcomer = pool.submit_as("b", int, "7")
            assert queued[2].exception().why == "shed"
            pool.set_policy(fair_share("user"))
            assert pool.cancel_all("a") == 2 and queued[0].cancelled()
        finally:
            may_end.set()
        assert newcomer.result() == 7


def test_a_limiter_sheds_expires_and_charges():
    async def main():
        limiter = Limiter(1, policy=bounded(fair_share("user", charge="cost"), 2))

        async def ask(user, **terms):
            try:
                async with limiter.slot(user, **terms) as lease:
                    lease.settle(40)
                    return "served"
            except Dropped as dropped:
                return dropped.why

        async with limiter.slot("a"):
            assert await ask("c", max_wait=0.01) == "expired"
            asking = [asyncio.create_task(ask(user)) for user in "aab"]
            await asking[1]
            limiter.set_policy(fifo())
        assert await asyncio.gather(*asking) == ["served", "shed", "served"]
        assert limiter.counters().cost == 81

    asyncio.run(main())
