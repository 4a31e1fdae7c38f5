import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import eventually

from fairfeed import JobFailed, Queue

TASKS = """
import atexit, os, re, resource, signal, subprocess, sys, time
from pathlib import Path
from fairfeed import Queue, current_job

queue = Queue()
atexit.register(lambda: Path(f"exited.{os.getpid()}").touch())

def began(*others):
    Path("part").with_suffix(f".{os.getpid()}").write_text(" ".join(map(str, [os.getpid(), *others])))
    Path("part").with_suffix(f".{os.getpid()}").rename(f"began.{current_job().id}")

@queue.around
def traced(job):
    print("tracing", job.handler, job.user)
    yield

@queue.handler
def pid():
    return os.getpid()

@queue.handler
def crash(how):
    if how == "forked" and os.fork() == 0:
        time.sleep(600)
    os._exit(3) if how == "exit" else os.kill(os.getpid(), signal.SIGKILL)

@queue.handler
def segfault():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.kill(os.getpid(), signal.SIGSEGV)

@queue.handler
def whose():
    return current_job().user

@queue.handler
async def fan_out():
    return [whose.submit(), whose.options(user="named").submit()]

@queue.handler
def until_released():
    began()
    while not Path("released").exists():
        time.sleep(0.01)
    return "finished"

@queue.handler
def hold_the_gil():
    began(subprocess.Popen(["sleep", "600"]).pid)
    re.match("(a+)+b", "a" * 100)

@queue.handler
def quick(number):
    if number == "crash":
        os._exit(3)
    with open("ran", "a") as ran:
        print(number, file=ran)

@queue.handler
def report():
    current_job().log("begun")
    current_job().progress(0.5, "half")
    until_released()
    current_job().log("over")

@queue.handler
def tidy():
    began()
    current_job().stop.wait()
    Path("tidied").touch()
"""


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Application:
    def __init__(self, folder):
        self.folder, self.queue, self.workers = folder, Queue(), []
        (folder / "tasks.py").write_text(TASKS)

    def start(self, *words):
        with (self.folder / "said").open("a") as said:
            command = [sys.executable, "-m", "fairfeed.worker", *words]
            self.workers.append(subprocess.Popen(command, cwd=self.folder, stdout=said, stderr=said))
        return self.workers[-1]

    def said(self):
        return (self.folder / "said").read_text()

    def submit(self, handler, *args, **options):
        return self.queue.handler(name=handler)(print).options(**options).submit(*args)

    def processes_of(self, job):
        began = self.folder / f"began.{job}"
        eventually(began.exists)
        return [int(word) for word in began.read_text().split()]


@pytest.fixture
def app(server, tmp_path):
    started = Application(tmp_path)
    yield started
    for worker in started.workers:
        worker.kill()
        worker.wait()


@pytest.mark.parametrize("seats", ["--processes", "--threads"])
def test_it_runs_jobs_inside_their_hooks_and_ends_cleanly(app, seats):
    worker = app.start("tasks", seats, "2", "--has", "resizer=1")
    ran_in = app.queue.result(app.submit("pid", user="ann", need={"resizer": 1}), timeout=60)
    assert (ran_in == worker.pid) == (seats == "--threads")
    assert "tracing pid ann\n" in app.said()
    worker.terminate()
    assert worker.wait(60) == 0
    assert (app.folder / f"exited.{ran_in}").exists()


@pytest.mark.parametrize("how, reason", [("exit", "exited with 3"), ("kill", "signal 9"), ("forked", "signal 9")])
def test_a_job_that_crashes_fails_alone_and_spends_its_own_retries(app, how, reason):
    app.start("tasks", "--processes=2")
    innocent = app.submit("until_released", user="ann")
    app.processes_of(innocent)
    guilty = app.submit("crash", how, user="bob", retries=2)
    with pytest.raises(JobFailed, match=reason) as failed:
        app.queue.result(guilty, timeout=60)
    assert failed.value.status.attempts == 3
    (app.folder / "released").touch()
    assert app.queue.result(innocent, timeout=60) == "finished"
    assert app.queue.status(innocent).attempts == 1


def many(app, *calls):
    return app.queue.submit_many(app.queue.handler(name=name)(print).job(*args) for name, *args in calls)


def test_a_crash_among_quick_jobs_costs_no_other_an_attempt_or_a_second_run(app):
    ids = many(app, *(("quick", "crash" if number % 300 == 250 else number) for number in range(900)))
    app.start("tasks", "--processes=1")
    ended = [app.queue.wait(id, timeout=60)[1:3] for id in ids]
    assert ended == [("failed" if number % 300 == 250 else "done", 1) for number in range(900)]
    assert (app.folder / "ran").read_text().split() == [str(number) for number in range(900) if number % 300 != 250]


@pytest.mark.parametrize("seats, slow", [("--processes", "hold_the_gil"), ("--threads", "until_released")])
def test_a_slow_job_holds_up_none_that_were_fetched_with_it(app, seats, slow):
    ids = many(app, *[("quick", 0)] * 300, (slow,), *[("quick", 0)] * 300)
    app.start("tasks", seats, "1")
    app.processes_of(ids[300])
    eventually(lambda: [job["id"] for job in app.queue.jobs(state="running")] == [ids[300]])
    others = [(job["state"], job["attempt"]) for job in app.queue.jobs() if job["id"] != ids[300]]
    assert set(others) <= {("done", 1), ("queued", 0)} and ("done", 1) in others


@pytest.mark.parametrize("seats", ["--processes", "--threads"])
def test_progress_and_log_lines_are_seen_while_a_job_runs(app, server, seats):
    app.start("tasks", seats, "1")
    job = app.submit("report")
    eventually(lambda: app.queue.log(job) == "begun\n" and "(50%: half)" in server.run("jobs"))
    (app.folder / "released").touch()
    assert (app.queue.result(job, timeout=60), app.queue.log(job)) == (None, "begun\nover\n")


def test_a_worker_may_take_only_some_of_its_handlers(app):
    left, taken = app.submit("pid"), app.submit("whose")
    app.start("tasks", "--processes=1", "--handler=tasks.w*")
    assert (app.queue.wait(taken, timeout=60).state, app.queue.status(left).state) == ("done", "queued")


def test_a_segfault_leaves_its_stack_in_the_log(app):
    app.start("tasks", "--processes=1")
    job = app.submit("segfault")
    assert "signal 11" in app.queue.wait(job, timeout=60).reason
    assert "in segfault" in app.queue.log(job)


@pytest.mark.parametrize("may_choose", [True, False])
def test_what_a_handler_submits_is_its_own_users_if_the_token_may_choose(app, server, monkeypatch, may_choose):
    server.kill()
    monkeypatch.setenv("FAIRFEED_SERVER", re.search("http://[^,]+", server.start("--listen=127.0.0.1:0"))[0])
    (app.folder / "token").write_text(server.run("token", "create", "--role=worker") + "\n")
    flags = ["--any-user"] if may_choose else []
    monkeypatch.setenv("FAIRFEED_TOKEN", server.run("token", "create", "--role=user", "--user=app", *flags))
    app.start("tasks", "--processes=1", "--token-file=token")
    parent = app.submit("fan_out", user="é & co+1")
    if may_choose:
        children = app.queue.result(parent, timeout=60)
    else:
        assert 'may submit as "named"' in app.queue.wait(parent, timeout=60).reason
        children = [parent + 1]
    users = [app.queue.result(child, timeout=60) for child in children]
    assert users == (["é & co+1", "named"] if may_choose else ["app"])


def test_a_timeout_ends_a_job_that_holds_the_gil_and_all_that_it_started(app):
    app.start("tasks", "--processes=1")
    job = app.submit("hold_the_gil", timeout=2, grace=0.1)
    processes = app.processes_of(job)
    status = app.queue.wait(job, timeout=60)
    assert status.state == "failed" and "time" in status.reason
    assert "in hold_the_gil" in app.queue.log(job)
    assert f"job {job} ran past its timeout (handler 'hold_the_gil'" in app.said()
    eventually(lambda: not any(map(is_alive, processes)))
    assert app.queue.result(app.submit("pid"), timeout=60) not in processes


def test_a_job_that_holds_the_gil_keeps_its_lease_until_it_is_cancelled(app):
    app.start("tasks", "--processes=1", "--lease=3")
    job = app.submit("hold_the_gil", grace=0.1)
    processes = app.processes_of(job)
    time.sleep(4)
    assert app.queue.status(job)[1:3] == ("running", 1)
    app.queue.cancel(job)
    assert app.queue.wait(job, timeout=60).state == "cancelled"
    eventually(lambda: not any(map(is_alive, processes)))


def test_a_job_that_stops_within_its_grace_keeps_its_process(app):
    app.start("tasks", "--processes=1")
    job = app.submit("tidy", grace=600)
    processes = app.processes_of(job)
    app.queue.cancel(job)
    assert [app.queue.result(app.submit("pid"), timeout=60)] == processes
    assert app.queue.status(job).state == "cancelled" and (app.folder / "tidied").exists()


def test_a_job_is_killed_when_its_server_stays_silent(app, server):
    app.start("tasks", "--processes=1", "--lease=2")
    processes = app.processes_of(app.submit("hold_the_gil", grace=600))
    server.kill()
    eventually(lambda: not any(map(is_alive, processes)))


def test_a_process_that_dies_while_idle_costs_no_job_an_attempt(app):
    app.start("tasks", "--processes=1")
    for _ in range(4):
        job = app.submit("pid")
        assert app.queue.wait(job, timeout=60)[1:3] == ("done", 1)
        os.kill(app.queue.result(job), signal.SIGKILL)


def test_no_job_outlives_a_killed_worker(app):
    worker = app.start("tasks", "--processes=1")
    processes = app.processes_of(app.submit("hold_the_gil"))
    worker.kill()
    eventually(lambda: not any(map(is_alive, processes)))


def test_a_sigterm_to_every_process_finishes_the_job_in_hand(app):
    worker = app.start("tasks", "--processes=1")
    job = app.submit("until_released")
    for pid in (*app.processes_of(job), worker.pid):
        os.kill(pid, signal.SIGTERM)
    eventually(lambda: "finishing" in app.said())
    (app.folder / "released").touch()
    assert (worker.wait(60), app.queue.result(job, timeout=60)) == (0, "finished")


def test_a_second_signal_kills_the_job_and_gives_it_back(app):
    worker = app.start("tasks", "--processes=1")
    job = app.submit("hold_the_gil")
    processes = app.processes_of(job)
    worker.terminate()
    eventually(lambda: "finishing" in app.said())
    worker.terminate()
    assert (worker.wait(60), app.queue.status(job).state) == (130, "queued")
    eventually(lambda: not any(map(is_alive, processes)))


def test_it_ends_if_a_new_process_cannot_import_the_handlers(app):
    worker = app.start("tasks", "--processes=1")
    app.queue.result(app.submit("pid"), timeout=60)
    (app.folder / "tasks.py").write_text("import not_installed")
    app.submit("crash", "exit")
    waiting = app.submit("pid")
    assert (worker.wait(60), app.queue.status(waiting)[1:3]) == (1, ("queued", 0))
    assert "not_installed" in app.said() and "exited with 1 before it could take a job" in app.said()


def test_one_of_several_queues_is_chosen_by_name(app):
    (app.folder / "other.py").write_text("import fairfeed\nqueue = fairfeed.Queue()\nqueue.handler(len)")
    assert app.start("tasks", "other").wait(60) == 2 and "several Queue objects" in app.said()
    app.start("tasks", "--processes=1", "other:queue")
    assert app.queue.result(app.submit("len", "abc"), timeout=60) == 3


@pytest.mark.parametrize("words, status, cause", [
    (["nowhere.tasks"], 2, "there is no module 'nowhere.tasks'"),
    (["tasks.py"], 2, "leave out any .py"),
    (["app/tasks.py"], 2, "write app.tasks"),
    (["json"], 2, "define no handler"),
    (["tasks:pid"], 2, "tasks.pid is not a Queue"),
    (["tasks", "--processes=0"], 2, "from 1 to 1000"),
    (["tasks", "--processes=1", "--threads=1"], 2, "not allowed with"),
    (["tasks", "--handler=mail.*"], 1, "no handler matches 'mail.*'"),
    (["tasks", "--has=gpus"], 2, "not like gpus=2"),
    (["tasks", "--threads=1", "--has=gpus=many"], 1, "gpus"),
    (["tasks", "--token-file=absent"], 1, "No such file or directory: 'absent'"),
    (["tasks", "--threads=1", "--lease=0"], 1, "duration"),
    (["tasks", "--threads=1", "--lease=nan"], 1, "fairfeed.worker: "),
])
def test_a_mistake_is_named(app, words, status, cause):
    assert app.start(*words).wait(60) == status
    assert cause in app.said().splitlines()[-1] and "Traceback" not in app.said()
