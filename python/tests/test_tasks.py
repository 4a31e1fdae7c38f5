"""Retries, fan-in, schedules, operating and the async client."""

import asyncio
import email.utils
import json
import os
import re
import subprocess
import time
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from conftest import eventually
from test_queue import working

from fairfeed import AsyncQueue, JobFailed, Queue, QueueError, Retry, current_job

ROOT = Path(__file__).resolve().parents[2]


def test_a_handler_steers_its_retries(server):
    queue = Queue()

    @queue.handler(backoff=timedelta(hours=1))
    def limited(after, spend):
        if current_job().attempt < 4:
            raise Retry(after, "429", spend=spend)
        return "through"

    with working(queue):
        assert queue.result(limited.submit(0.01, False), timeout=60) == "through"
        assert queue.wait(limited.options(retries=1).submit(-1, True), timeout=60)[1:] == ("failed", 2, "429")
        later = limited.submit(3600, False)
        eventually(lambda: "Attempt 1 ended (429)" in queue.why(later))


def test_thousands_of_handlers_outlast_a_restart_of_the_server(server):
    queue = Queue()
    handlers = [queue.handler(name=f"h{number}")(lambda number=number: number) for number in range(3000)]
    with working(queue):
        ids = queue.submit_many(handler.options(batch="all").job() for handler in handlers)
        eventually(lambda: queue.overview()["total"]["done"] == len(ids))
        server.kill()
        server.start()
        assert queue.result(handlers[7].submit(), timeout=60) == 7
    assert queue.results("all") == list(range(3000))


def test_fan_in(server):
    queue = Queue()
    invert = queue.handler(name="invert", user="ann")(lambda number: 1 / number)

    @queue.handler
    def gather():
        return current_job().user, [isinstance(each, JobFailed) or each for each in queue.results()]

    with working(queue, threads=2):
        assert queue.result(queue.fan_in(map(invert.job, (1, 2, 4)), gather.job())) == ["ann", [1, 0.5, 0.25]]
        assert queue.result(queue.fan_in([], gather.job()))[1] == []
        assert queue.wait(queue.fan_in(map(invert.job, (1, 0)), gather.job())).state == "failed"
        assert queue.result(queue.fan_in(map(invert.job, (1, 0)), gather.job(), despite_failures=True))[1] == [1, True]

        queue.pause(user="bob")
        last = queue.fan_in(map(invert.job, (1, 2)), gather.options(user="bob").job())
        queue.wait(last - 1), queue.wait(last - 2)
        queue.delete(ids=[last - 2])
        queue.resume(user="bob")
        assert "1 of the jobs that it came after have been deleted" in queue.wait(last).reason
    with pytest.raises(ValueError, match="none may have a key"):
        queue.fan_in([invert.options(key="k").job(1)], gather.job())


def test_retry_takes_a_retry_after_header_in_either_form():
    assert Retry("30").after == 30
    assert 590 < Retry(email.utils.formatdate(time.time() + 600, usegmt=True)).after <= 600
    assert Retry("Sun, 06 Nov 1994 08:49:37 GMT").after == 0
    with pytest.raises(TypeError, match="may be absent"):
        Retry(None)


def test_two_handlers_do_not_share_a_unique_key(server):
    queue = Queue()
    one, other = (queue.handler(name=name, unique_key=17)(print) for name in ("one", "other"))
    assert [one.submit(), other.submit(), one.submit()] == [1, 2, 1]


def test_the_queues_name_for_a_job_decides_which_handler_runs(server):
    queue = Queue()
    queue.handler(name="send")(lambda: "sent")
    queue.handler(name="other")(lambda: "other")
    with pytest.warns(UserWarning, match="must be exactly"):
        queue.pause(handler="send")
    with working(queue):
        assert queue.result(queue.submit(payload='{"handler": "send"}', handler="other")) == "other"


def test_operating(server):
    queue = Queue()
    mail = queue.handler(name="mail", labels={"plan": "free"})(lambda: 1 / 0)
    ids = queue.submit_many([mail.options(user=7).job()] * 1100 + [{"payload": "p", "user": "bob"}])
    queue.pause(handler="mail")
    assert queue.overview()["paused_handlers"] == ["mail"] and "paused" in queue.why(ids[0])
    assert queue.boost(ids=ids[:1050]) == 1050 and queue.job(ids[1049])["priority"] == queue.job(ids[0])["priority"]
    queue.resume(handler="mail")
    with working(queue):
        eventually(lambda: queue.overview(user=7)["users"][0]["failed"] == 1100)
        assert len(queue.workers()) == 2
    assert [job["id"] for job in queue.jobs(label="plan=free", state="failed")] == ids[:-1]
    assert (queue.retry(handler="mail"), queue.cancel_many(user=7), queue.retry(user=7)) == (1100, 1100, 0)
    assert (queue.requeue(user=7), queue.signal("USR1", user=7)) == (0, 0)
    assert queue.usage(since=datetime.now() - timedelta(1), user=7)["rows"][0]["user"] == "7"
    assert queue.events(after=1100, user="bob")["events"][0]["job"] == ids[-1]
    assert (queue.delete(user=7), [job["id"] for job in queue.jobs()]) == (1100, ids[-1:])
    with pytest.raises(TypeError):
        queue.delete(user=None, handler="mail")
    with pytest.raises(QueueError, match="name either"):
        queue.delete()

    queue.set_users({number: {"share": 2, "max_running": 4, "labels": {"plan": "pro"}} for number in range(6000)})
    queue.set_users({0: {"share": None, "max_running": None, "labels": None}})
    users = queue.users()
    assert len(users) == 5999 and users["1"]["max_running"] == 4
    queue.set_users({"1": users["1"]})
    with pytest.raises(QueueError, match="for the user 'b', \"rate\""):
        queue.set_users({"a": {}, "b": {"rate": "fast"}})

    assert queue.schedule("nightly", "0 2 * * *", mail.job(), zone="Europe/Paris")["zone"] == "Europe/Paris"
    assert json.loads(queue.schedules()[0]["payload"])["handler"] == "mail"
    queue.unschedule("nightly")
    queue.revoke_token(queue.create_token("user", any_user=True)["id"])
    queue.apply_policy(queue.policy() + "\n# edited")
    assert (queue.schedules(), queue.tokens(), queue.policy()[-6:]) == ([], [], "edited")
    assert queue.forecast(mail.options(at=timedelta(hours=1)).job())["cause"] == "at"


def test_the_async_client_has_every_call_and_many_waits_block_no_other(server):
    queue = Queue()
    double = queue.handler(name="double")(lambda number: 2 * number)
    not_requests = {"aio", "around", "handler", "using", "work"}
    assert {name for name in dir(Queue) if name[0] != "_"} - set(dir(AsyncQueue)) == not_requests

    async def main():
        await queue.aio.pause()
        ids = await asyncio.gather(*map(double.asubmit, range(100)))
        with pytest.raises(TimeoutError):
            await queue.aio.wait(ids[0], 0.02)
        results = asyncio.gather(*map(queue.aio.result, ids))
        await asyncio.sleep(0.05)
        await queue.aio.resume()
        return await results

    with working(queue):
        assert asyncio.run(main()) == list(range(0, 200, 2))


def test_every_operation_has_an_id_of_its_own():
    paths = json.loads((ROOT / "docs/openapi.json").read_text())["paths"]
    ids = [operation["operationId"] for path in paths.values() for operation in path.values()]
    assert len(set(ids)) == len(ids)


def test_the_worker_in_node(server):
    server.kill()
    url = re.search("http://[^,]+", server.start("--listen=127.0.0.1:0"))[0]
    variables = {**os.environ, "FAIRFEED_SERVER": url, "FAIRFEED_TOKEN": server.run("token", "create", "--role=worker")}
    queue = Queue()
    add, shout, other = (queue.handler(name=name)(print) for name in ("add", "shout", "other"))
    with subprocess.Popen(["node", ROOT / "examples/worker.mjs"], env=variables) as worker:
        try:
            left = other.submit()
            assert (queue.result(add.submit(1, 2), 60), queue.result(shout.submit("é"), 60)) == (3, "É")
            assert "TypeError" in queue.wait(shout.submit(1), 60).reason
            server.kill()
            server.start("--listen", url.removeprefix("http://"))
            assert (queue.result(add.submit(3, 4), 60), queue.status(left).attempts) == (7, 0)
        finally:
            worker.kill()
