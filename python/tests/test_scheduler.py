import enum
import gc
import math
import random
import signal
import threading
import time
import uuid
import weakref
from collections import Counter, namedtuple
from datetime import datetime, timedelta

import pytest

from fairfeed import (
    Refused, Scheduler, SharedPool, drf, fair_share, fifo, ordered_by, partitioned, rate_limited, resource_managed
)

Job = namedtuple("Job", "user team cpus gpus", defaults=("t", 1, 0))


def holding(policy, tasks):
    scheduler = Scheduler(policy)
    for task in tasks:
        scheduler.put(task)
    return scheduler


def take(scheduler, count):
    return [scheduler.next().task for _ in range(count)]


def letters(scheduler, count):
    return "".join(job.user for job in take(scheduler, count))


def test_shares_of_four_and_ten_leapfrog():
    jobs = holding(fair_share("user", shares={"A": 4, "B": 10}), map(Job, "A" * 20 + "B" * 20))
    assert letters(jobs, 14) == "ABBBABBABBBABB"


@pytest.mark.parametrize("seed", range(20))
def test_any_backlog_is_served_in_the_ratio_of_its_shares(seed):
    chance = random.Random(seed)
    shares = {user: chance.randint(1, 9) for user in range(chance.randint(1, 12))}
    users = list(shares) * 30
    chance.shuffle(users)
    jobs = holding(fair_share(lambda user: user, shares=shares), users)
    assert Counter(take(jobs, 3 * sum(shares.values()))) == {user: 3 * share for user, share in shares.items()}


def test_each_branch_reads_its_own_fields():
    policy = partitioned(
        "lane", partitioned("user"), priority={"urgent": 1}, children={"urgent": ordered_by("deadline")}
    )
    noon = datetime(2030, 1, 1, 12)
    tasks = [{"lane": "usual", "user": user} for user in "aab"]
    tasks += [{"lane": "urgent", "deadline": noon + timedelta(hours=hours)} for hours in (2, 1)]
    assert take(holding(policy, tasks), 5) == [tasks[place] for place in (4, 3, 0, 2, 1)]


def test_keys_of_every_kind_name_their_nodes():
    tenant = uuid.uuid4()
    jobs = holding(fair_share(lambda key: key), [7, True, enum.Enum("Tier", {"GOLD": "gold"}).GOLD, tenant, "é"])
    jobs.set_share(tenant, 3)
    shares = {node.path: node.share for node in jobs.snapshot()[1:]}
    assert shares == {("7",): 1, ("true",): 1, ("gold",): 1, (str(tenant),): 3, ("é",): 1}


def test_a_lease_gives_its_resources_back_however_it_ends():
    jobs = holding(resource_managed(fifo(), {"cpus": 4}, "cpus"), [Job("a", cpus=3)] * 4)
    lease = jobs.next()
    assert (lease.id, lease.resources, jobs.running, jobs.next()) == (1, {"cpus": 3}, 1, None)
    with pytest.raises(KeyError), lease as job:
        raise KeyError(job)
    assert (lease.is_open, lease.resources, lease.task) == (False, {}, job)
    lease.close()
    assert jobs.next().id == 2
    outlasts = jobs.next()
    del jobs
    outlasts.close()


def test_drf_levels_what_is_held_of_several_resources():
    policy = resource_managed(drf("user"), {"cpus": 9, "gpus": 18}, {"cpus": "cpus", "gpus": lambda job: job.gpus})
    jobs = holding(policy, [Job("A", cpus=1, gpus=4)] * 9 + [Job("B", cpus=3, gpus=1)] * 9)
    assert Counter(lease.task.user for lease in list(iter(jobs.next, None))) == {"A": 3, "B": 2}


def test_a_shared_pool_wakes_another_schedulers_thread():
    pool = SharedPool({"connections": 1})
    first, second = (holding(resource_managed(fifo(), pool), [name]) for name in "ab")
    held = first.next()
    assert (pool.available, second.next()) == ({"connections": 0}, None)
    threading.Timer(0.05, held.close).start()
    assert second.wait().task == "b"
    pool.resize({"connections": 5})
    assert pool.capacity == {"connections": 5}


def test_controls_reach_the_backlog_and_explain_it():
    jobs = holding(resource_managed(partitioned("team", fair_share("user")), {"cpus": 1}), map(Job, "aaabbb"))
    assert (jobs.explain(4).kind, jobs.explain(4).node, jobs.explain(4).ahead) == ("behind", ("t",), 1)
    jobs.pause(("t", "a"))
    assert jobs.explain(1).text == '"t/a" is paused'
    assert jobs.reprioritize(6, 1) and jobs.remove(5) and not jobs.remove(5) and not jobs.remove(-1)
    assert (5 in jobs, 6 in jobs, jobs.explain(5).kind) == (False, True, "unknown")
    jobs.set_limit((), {"cpus": 9})
    assert [lease.id for lease in iter(jobs.next, None)] == [6, 4]
    jobs.resume(("t", "a"))
    jobs.set_rate((), 1, timedelta(hours=1))
    assert (jobs.next().id, jobs.next(), jobs.waiting) == (1, None, 2)
    assert 3000 < jobs.next_token() <= 3600 and jobs.explain(2).kind == "rate"


def test_a_wait_ends_with_a_token_a_timeout_or_a_drain():
    jobs = holding(rate_limited(fifo(), 1, 0.02), "abc")
    jobs.drain()
    assert [lease.task for lease in jobs] == list("abc")
    assert [Scheduler().wait(timeout) for timeout in (0, -1, 0.12, timedelta(milliseconds=1))] == [None] * 4


@pytest.mark.parametrize("task, terms, error, message", [
    (Job("a", cpus=9), {}, Refused, "cpus"),
    (Job("a", cpus=-1), {}, Refused, "cpus"),
    (Job("a", cpus=math.nan), {}, Refused, "cpus"),
    (Job("a", cpus="2"), {}, TypeError, "expected a number"),
    (Job(None), {}, TypeError, "a key is"),
    (Job("\ud800"), {}, UnicodeError, "surrogate"),
    ("no fields", {}, AttributeError, "cpus"),
    (Job("a"), {"cost": -1}, Refused, "cost"),
    (Job("a"), {"estimate": math.inf}, Refused, "estimate"),
    (Job("a"), {"priority": 2**70}, ValueError, "64 bits"),
])
def test_a_bad_task_is_an_exception_and_changes_nothing(task, terms, error, message):
    jobs = Scheduler(resource_managed(fair_share("user"), {"cpus": 8}, "cpus"))
    with pytest.raises(error, match=message):
        jobs.put(task, **terms)
    assert (jobs.waiting, 1 in jobs, jobs.next()) == (0, False, None)


@pytest.mark.parametrize("build, error", [
    (lambda: fair_share("user", shares={"a": 0}), ValueError),
    (lambda: fair_share("user", charge="time"), ValueError),
    (lambda: fair_share("user", {"a": 2}), TypeError),
    (lambda: partitioned(3), TypeError),
    (lambda: resource_managed(fifo(), {"cpus": -1}), ValueError),
    (lambda: resource_managed(fifo(), 4), TypeError),
    (lambda: resource_managed(fifo(), {"cpus": 1}, backfill="any"), ValueError),
    (lambda: rate_limited(fifo(), 0), ValueError),
    (lambda: Scheduler(fifo), TypeError),
    (lambda: Scheduler().set_share("a", 2), ValueError),
    (lambda: Scheduler().wait(math.nan), ValueError),
])
def test_a_bad_setting_is_refused_where_it_is_written(build, error):
    with pytest.raises(error):
        build()


def test_threads_take_each_task_once():
    jobs = Scheduler(resource_managed(fair_share(lambda number: number % 7), {"seats": 3}))
    taken, most = [], []

    def take_all():
        for lease in jobs:
            with lease as number:
                most.append(jobs.running)
                taken.append(number)

    takers = [threading.Thread(target=take_all) for _ in range(6)]
    for thread in takers:
        thread.start()
    removed = [number for number in range(5000) if (id := jobs.put(number)) % 3 == 0 and jobs.remove(id)]
    jobs.drain()
    for thread in takers:
        thread.join()
    assert sorted(taken + removed) == list(range(5000)) and max(most) <= 3


def test_a_task_that_holds_its_scheduler_is_collected():
    class Task:
        pass

    task = Task()
    task.scheduler = holding(partitioned(lambda _, kept=task: 1), [task])
    alive = weakref.ref(task)
    del task
    gc.collect()
    assert alive() is None


def test_ctrl_c_ends_a_wait_and_waiting_daemons_let_the_program_end(python):
    waiting = python("""
        import threading, fairfeed
        jobs = fairfeed.Scheduler()
        threading.Thread(target=jobs.wait, daemon=True).start()
        threading.Thread(target=lambda: [jobs.wait(0.001) for _ in iter(int, 1)], daemon=True).start()
        threading.Timer(0.1, print, ["another thread runs"]).start()
        try:
            jobs.wait()
        except KeyboardInterrupt:
            print("interrupted")
    """)
    assert waiting.stdout.readline() == "another thread runs\n"
    time.sleep(0.05)
    waiting.send_signal(signal.SIGINT)
    assert (waiting.communicate(timeout=60)[0], waiting.returncode) == ("interrupted\n", 0)
