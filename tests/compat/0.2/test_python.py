"""A program written against the Python package of release 0.2."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import fairfeed as ff
from fairfeed.testing import offline

TASKS = """
from fairfeed import GiveUp, Queue, Retry, current_job

queue = Queue()

@queue.around
def note(job):
    job.log("for " + job.user)
    yield

@queue.handler(retries=1, backoff=0.01, timeout=60)
def area(width, height):
    if current_job().attempt == 1:
        raise Retry(after=0.01, reason="again")
    current_job().progress(0.5, "half")
    return width * height

@queue.handler(name="total")
async def add_up():
    return sum(queue.results())

@queue.handler(retries=3)
def refuse():
    raise GiveUp("no")
"""


def order_of(policy, **terms):
    jobs = ff.Scheduler(policy)
    for name, size in [("a1", 3), ("a2", 2), ("a3", 1), ("b1", 2), ("b2", 1)]:
        jobs.put({"name": name, "user": name[0], "size": size}, **terms)
    names = []
    while lease := jobs.next():
        with lease as job:
            names.append(job["name"])
    return " ".join(names)


def test_builders():
    assert order_of(ff.fifo()) == "a1 a2 a3 b1 b2"
    assert order_of(ff.ordered_by("size")) == "a3 b2 a2 b1 a1"
    assert order_of(ff.partitioned("user")) == "a1 b1 a2 b2 a3"
    assert order_of(ff.drf("user")) == "a1 b1 a2 b2 a3"
    assert order_of(ff.fair_share("user", shares={"b": 3}, charge="cost", burst=0), cost=2) == "a1 b1 b2 a2 a3"
    assert order_of(ff.rate_limited(ff.fifo(), 2, 3600)) == "a1 a2"
    assert len(order_of(ff.resource_managed(ff.balanced("user"), {"cpus": 3}, "size"), kind=1).split()) == 5
    with pytest.raises(ff.QueueFull):
        order_of(ff.bounded(ff.fifo(), 2))


def test_executor_limiter_and_simulator():
    with ff.FairExecutor(max_workers=1, shares={"ann": 2}) as pool:
        assert pool.submit_as("ann", pow, 2, 10).result() == 1024
        assert list(pool.for_user("bob", max_wait=60).map(abs, [-1])) == [1]

    async def ask():
        model = ff.Limiter(1, policy=ff.fair_share("user", charge="cost"))
        async with model.slot("ann", cost=100, max_wait=60) as lease:
            lease.settle(250)
        return model.counters("ann").cost

    assert asyncio.run(ask()) == 250
    result = ff.simulate(ff.fair_share("user"), [{"user": user, "runtime": 60} for user in "aab"], workers=1)
    assert {row["user"]: row["mean_wait_s"] for row in result.users} == {"a": 60, "b": 60}


@pytest.fixture
def tasks(tmp_path, monkeypatch):
    for name in ("SERVER", "TOKEN"):
        monkeypatch.delenv("FAIRFEED_" + name, raising=False)
    monkeypatch.setenv("FAIRFEED_QUEUE", str(tmp_path / "queue"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "pinned.py").write_text(TASKS)
    yield __import__("pinned")
    del sys.modules["pinned"]


def test_offline(tasks):
    with offline(tasks.queue) as jobs:
        job = tasks.area.options(user="ann").submit(3, height=4)
        assert [(one.handler, one.args, one.kwargs) for one in jobs.submitted] == [("pinned.area", [3], {"height": 4})]
        jobs.run()
        jobs.run(early=True)
        assert tasks.queue.result(job) == 12


@pytest.fixture
def served(tasks):
    program = Path(os.environ["FAIRFEED_BUILD"], "fairfeed")
    with subprocess.Popen([program, "serve", "-j0"], stderr=subprocess.PIPE, text=True) as server:
        assert "serving" in server.stderr.readline()
        with subprocess.Popen([sys.executable, "-m", "fairfeed.worker", "pinned", "--processes", "1"]) as worker:
            yield tasks.queue
            worker.terminate()
        server.terminate()


def test_queue_and_worker(tasks, served):
    parts = [tasks.area.options(user="ann", sequence="s").job(size, 2) for size in (1, 2)]
    assert served.result(served.fan_in(parts, then=tasks.add_up.job()), timeout=60) == 6
    assert "for ann" in served.log(1)
    assert json.loads(served.job(1)["payload"]) == {"handler": "area", "module": "pinned", "args": [1, 2], "kwargs": {}}
    refused = asyncio.run(tasks.refuse.asubmit())
    with pytest.raises(ff.JobFailed):
        served.result(refused, timeout=60)
    assert served.status(refused).attempts == 1

    served.pause(handler="pinned.refuse")
    assert served.retry(handler="pinned.refuse") == 1
    assert served.delete(ids=[refused]) == 1
    served.set_users({"ann": {"share": 5, "max_running": 2}})
    assert served.users()["ann"]["max_running"] == 2
    served.schedule("nightly", "0 7 * * 1", tasks.refuse.job(), zone="UTC")
    assert [schedule["name"] for schedule in served.schedules()] == ["nightly"]
