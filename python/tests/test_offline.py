import contextlib
import random
from datetime import timedelta

import pytest
from test_queue import working

from fairfeed import GiveUp, JobFailed, Queue, QueueError, Retry, current_job
from fairfeed.testing import Submitted, offline


@pytest.fixture
def queue(tmp_path):
    return Queue(tmp_path / "no server")


def test_it_records_jobs_and_runs_them_only_when_asked(queue):
    ran = []

    @queue.handler(retries=2)
    def note(what, twice=False):
        ran.append((current_job().user, what))
        if twice:
            note.submit("again")

    with offline(queue) as jobs:
        note.options(user="ann").submit((1, 2), twice=True)
        command = queue.submit(["false"])
        assert jobs.submitted == [
            Submitted(1, "test_offline.note", [[1, 2]], {"twice": True}, {"retries": 2, "user": "ann"}),
            Submitted(2, None, [], {}, {"args": ["false"]}),
        ]
        assert ran == []
        jobs.run()
        assert ran == [("ann", [1, 2]), ("ann", "again")]
        with pytest.raises(QueueError, match="cannot end while offline"):
            queue.wait(command)
        with pytest.raises(QueueError, match="has no workers"):
            queue.work()
    with pytest.raises(QueueError, match="no server"):
        note.submit("real")


def test_inline_a_failure_is_raised_with_its_cause_and_is_not_its_parents(queue):
    @queue.handler
    def divide(by):
        return 1 / by

    @queue.handler
    def parent():
        divide.submit(0)

    with offline(queue, inline=True):
        with pytest.raises(JobFailed, match="job 2 is failed") as failed:
            parent.submit()
        assert isinstance(failed.value.__cause__, ZeroDivisionError)
        assert queue.status(1).state == "done"


def test_wrong_arguments_are_refused_and_ctrl_c_is_not_retried(queue):
    @queue.handler(retries=5)
    def interrupted(needed):
        raise KeyboardInterrupt

    with offline(queue) as jobs:
        with pytest.raises(TypeError, match="needed"):
            interrupted.submit()
        assert jobs.submitted == []
        job = interrupted.submit(1)
        with pytest.raises(KeyboardInterrupt):
            jobs.run()
        assert queue.status(job).attempts == 1


def test_a_job_that_schedules_itself_runs_once_for_each_early_run(queue):
    @queue.handler(at=timedelta(hours=1))
    def tick():
        tick.submit()

    with offline(queue, inline=True) as jobs:
        assert queue.status(tick.submit()).state == "held"
        jobs.run(early=True)
        assert [queue.status(job.id).state for job in jobs.submitted] == ["done", "held"]


def test_many_jobs_go_in_whole_or_not_at_all(queue):
    double = queue.handler(name="double")(lambda number: 2 * number)
    many = [{**double.job(number), "after": [-1] if number else []} for number in range(2500)]
    with offline(queue, inline=True) as jobs:
        with pytest.raises(QueueError, match="retrys") as refused:
            queue.submit_many([*many, double.options(retrys=1).job(0)])
        assert (refused.value.index, jobs.submitted) == (2500, [])
        last = queue.submit_many(many)[-1]
        assert (queue.status(last).state, queue.result(last)) == ("done", 4998)


def test_fan_in_debouncing_and_a_retry_for_later(queue):
    @queue.handler
    def half(number):
        current_job().log("halving")
        if current_job().attempt == 1 and number == 4:
            raise Retry(60)
        return number // 2

    total = queue.handler(name="total")(lambda: sum(queue.results()))
    with offline(queue) as jobs:
        last = queue.fan_in(map(half.job, (2, 4)), total.using(object()).job())
        saves = [half.using(object()).options(unique_key="k", debounce=5).submit(number) for number in (6, 8)]
        jobs.run()
        assert [queue.status(id).state for id in (1, 2, last, *saves)] == ["done", "held", "held", "cancelled", "held"]
        jobs.run(early=True)
        assert (queue.result(last), queue.result(saves[1]), queue.log(1)) == (3, 4, "halving\n")


@pytest.mark.parametrize("seed", range(8))
def test_jobs_end_as_they_do_on_a_server(server, seed):
    queue = Queue()

    @queue.handler
    def flaky(failures, gives_up):
        if current_job().attempt <= failures:
            raise GiveUp("no") if gives_up else OSError("not yet")
        return current_job().user, current_job().attempt, current_job().labels

    def endings(running):
        chance, ids, batches = random.Random(seed), [], set()
        for _ in range(8):
            part = []
            for _ in range(chance.randint(1, 4)):
                user = chance.choice("ab")
                options = {"user": user, "retries": chance.randint(0, 2), "labels": {"n": str(len(ids))}}
                if (ids or part) and chance.random() < 0.5:
                    earlier = chance.choice([*ids, *range(-len(part), 0)])
                    options[chance.choice(["after", "after_any"])] = [earlier]
                if user in batches and chance.random() < 0.2:
                    options[chance.choice(["after_batch", "after_any_batch"])] = ["x"]
                elif chance.random() < 0.3:
                    options["key"] = chance.choice("kl")
                elif chance.random() < 0.3:
                    options.update(chance.choice([{"sequence": "s"}, {"unique_key": "u"}]))
                elif chance.random() < 0.4:
                    options["batch"] = "x"
                    batches.add(user)
                part.append(flaky.options(**options).job(chance.choice([0, 0, 0, 1, 2]), chance.random() < 0.3))
            ids += queue.submit_many(part)
        queue.cancel(chance.choice(ids))
        with running:
            ended = [queue.wait(id, timeout=60) for id in ids]
        return [(ids.index(job.id), job.state, job.attempts, job.state == "done" and queue.result(job.id))
                for job in ended]

    with offline(queue):
        imagined = endings(contextlib.nullcontext())
    assert imagined == endings(working(queue))
