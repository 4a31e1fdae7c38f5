import asyncio
import contextlib
import contextvars
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from datetime import timedelta
from pathlib import Path

import pytest
from conftest import eventually

from fairfeed import GiveUp, JobFailed, Queue, QueueError, current_job


@contextlib.contextmanager
def working(queue, *handle, **options):
    stop = threading.Event()
    worker = threading.Thread(target=queue.work, args=handle, kwargs={**options, "stop": stop})
    worker.start()
    try:
        yield
    finally:
        stop.set()
        worker.join()


def is_left_for_another_worker(queue, id):
    with pytest.raises(TimeoutError):
        queue.wait(id, 0.1)
    return queue.status(id).attempts == 0 and "No worker that takes payloads" in queue.why(id)


def test_commands_arrive_intact(server):
    queue = Queue()
    first = queue.submit(["printf", "%s", "é 'a'  $b", Path("/c")], key="once")
    assert queue.submit(["false"], key="once") == first
    assert (queue.wait(first).state, queue.log(first)) == ("done", "é 'a'  $b/c")
    assert queue.wait(queue.submit(command="exit 3", after=[first])).reason == "it exited with 3"
    later = queue.submit(["true"], at=timedelta(hours=1), labels={"a": "b"}, timeout=timedelta(minutes=1))
    assert "start later" in queue.why(later)
    with pytest.raises(TimeoutError):
        queue.wait(later, 0.05)
    assert (queue.cancel(later), queue.cancel(later), queue.status(later).state) == (True, False, "cancelled")


def test_a_command_runs_where_and_how_it_is_told(server, tmp_path, monkeypatch):
    monkeypatch.setenv("COLOUR", "red")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sub").mkdir()
    line = 'echo "$PWD,$COLOUR,$SIZE"'
    plain, carrying = Queue(), Queue(carry_environment=True)
    jobs = [
        plain.submit(command=line, folder=tmp_path / "sub", env={"SIZE": "9"}),
        carrying.submit(command=line),
        carrying.submit(command=line, output="out-%j", on_end="echo $FAIRFEED_ENDED_STATE >ended"),
    ]
    assert [plain.wait(job).state for job in jobs] == ["done"] * 3
    assert [plain.log(job) for job in jobs[:2]] == [f"{tmp_path}/sub,,9\n", f"{tmp_path},red,\n"]
    assert (tmp_path / f"out-{jobs[2]}").read_text() == f"{tmp_path},red,\n"
    eventually(lambda: (tmp_path / "ended").exists() and (tmp_path / "ended").read_text() == "done\n")


def test_a_job_may_come_after_one_in_an_earlier_part(server):
    queue = Queue()
    ids = queue.submit_many([{"payload": "p"}] * 2001 + [{"payload": "p", "after": [-2001], "after_any": [-1]}])
    assert queue.why(ids[-1]).endswith(f"after job {ids[0]} (queued), job {ids[-2]} (queued).")


def test_many_jobs_go_in_whole_or_not_at_all(server):
    queue = Queue(server.folder)
    jobs = [{"payload": "p", "user": number % 3} for number in range(4500)]
    with pytest.raises(QueueError, match='did you mean "retries"') as refused:
        queue.submit_many(jobs + [{"payload": "p", "retires": 1}])
    assert (refused.value.index, refused.value.is_refusal) == (4500, True)
    assert '"queued": 0' in server.run("status", "--json")
    assert len(set(queue.submit_many(iter(jobs)))) == 4500 and queue.submit_many([]) == []
    assert '"queued": 4500' in server.run("status", "--json")


def test_a_handler_is_retried_and_gives_its_result(server):
    queue = Queue()

    @queue.handler(retries=2)
    def flaky(word, *, times):
        if current_job().attempt < 3:
            raise OSError("not yet")
        return [word * times, current_job().user]

    @queue.handler(retries=9)
    async def hopeless():
        raise GiveUp("no use \ud800\0")

    @queue.handler(retries=9)
    def unsendable(size):
        return "x" * size or object()

    @queue.handler(timeout=0.1)
    async def stuck():
        await asyncio.sleep(600)

    @queue.handler
    def unspeakable():
        raise type("Odd", (Exception,), {"__str__": None})

    with working(queue, threads=2):
        id = flaky.options(user="ann").submit("é", times=600_000)
        assert (queue.result(id), queue.status(id).attempts) == (["é" * 600_000, "ann"], 3)
        with pytest.raises(JobFailed, match="GiveUp: no use") as failed:
            queue.result(hopeless.submit())
        assert failed.value.status.attempts == 1 and "in hopeless" in queue.log(failed.value.status.id)
        for size, cause in ((0, "not JSON serializable"), (11_000_000, "--log-limit")):
            status = queue.wait(unsendable.submit(size))
            assert cause in status.reason and status.attempts == 1
        assert queue.wait(stuck.submit()).reason == "it ran past its timeout"
        assert queue.wait(unspeakable.submit()).reason.startswith("Odd")
        assert is_left_for_another_worker(queue, queue.submit(payload='{"handler": "other"}'))
        assert is_left_for_another_worker(queue, queue.submit(payload="text"))
        assert "payload is not like" in queue.wait(queue.submit(payload="text", handler="flaky")).reason
    with pytest.raises(ValueError, match="already"):
        queue.handler(name="flaky")(print)


def sender_in(module, queue, **options):
    scope = {"__name__": module}
    exec("def send(): return __name__", scope)
    return queue.handler(**options)(scope["send"])


def test_a_job_runs_the_handler_of_its_own_module_or_none(server):
    web, worker = Queue(), Queue()
    mail, sms, push = (sender_in(f"app.{name}", web) for name in ("mail", "sms", "push"))
    sender_in("sms", worker)
    with working(worker):
        assert web.result(sms.submit()) == web.result(web.submit(payload='{"handler": "send"}')) == "sms"
        assert is_left_for_another_worker(web, mail.submit())
        assert web.result(sender_in("stand_ins", Queue(), name="send").submit()) == "sms"
        assert web.result(sender_in("__main__", Queue()).submit()) == "sms"
        sender_in("app.push", worker)
        assert [web.result(each.submit()) for each in (push, sms)] == ["app.push", "sms"]
        assert is_left_for_another_worker(web, web.submit(payload='{"handler": "send"}'))
        assert web.result(web.submit(payload='{"args": []}', handler="app.push.send")) == "app.push"


def test_a_worker_that_is_a_script_runs_the_jobs_of_those_that_import_it(server, tmp_path):
    queue = Queue()
    (tmp_path / "mail.py").write_text(
        "import fairfeed\nqueue = fairfeed.Queue()\n@queue.handler\ndef send(): return 'sent'\nqueue.work()")
    with subprocess.Popen([sys.executable, tmp_path / "mail.py"]) as worker:
        try:
            assert queue.result(sender_in("mail", queue).submit()) == "sent"
            assert is_left_for_another_worker(queue, sender_in("sms", queue).submit())
        finally:
            worker.kill()


def test_handlers_from_one_factory_do_not_share_a_name_in_silence(server):
    queue = Queue()

    def scaler(factor, **options):
        @queue.handler(**options)
        def scale(number):
            return factor * number
        return scale

    double = scaler(2)
    with pytest.warns(UserWarning, match="displaces another 'scale'"):
        triple = scaler(3)
    with pytest.raises(ValueError, match="would run another function"):
        double.options(user="ann").submit(1)
    named = scaler(4, name="quadruple")
    with working(queue):
        assert [queue.result(each.submit(1)) for each in (triple, named)] == [3, 4]


def test_async_jobs_share_a_connection_and_no_job_sees_anothers_context(server):
    queue, tenant, kept = Queue(), contextvars.ContextVar("tenant", default=None), []

    @queue.handler
    async def ask():
        if not kept:
            kept.extend([await asyncio.open_connection(sock=end) for end in socket.socketpair()])
        (_, writer), (reader, _) = kept
        asyncio.get_running_loop().call_later(0.01, writer.write, b"x")
        return (await asyncio.wait_for(reader.read(1), 30)).decode(), plain()

    @queue.handler
    def plain():
        before = tenant.get()
        tenant.set(current_job().user)
        return before

    @queue.handler
    async def leave():
        sys.exit(3)

    for _ in range(2):
        with working(queue):
            assert queue.wait(leave.submit()).reason == "SystemExit: 3"
            for _ in range(2):
                assert [queue.result(each.submit()) for each in (ask, plain)] == [["x", None], None]


@pytest.mark.parametrize("is_told_to_stop", [True, False])
def test_a_worker_whose_threads_all_hang_ends(server, python, is_told_to_stop):
    queue = Queue()
    id = queue.submit(payload="p", timeout=0.1, grace=0)
    worker = python(f"""
        import time, fairfeed
        fairfeed.Queue().work(lambda job: time.sleep(600), lease={600 if is_told_to_stop else 1})
    """)
    assert queue.wait(id).reason == "it ran past its timeout"
    if is_told_to_stop:
        worker.terminate()
    assert worker.wait(60) == (0 if is_told_to_stop else 1)
    assert ("each thread is stuck" in worker.stdout.read()) != is_told_to_stop


def test_hooks_surround_each_job_and_cannot_hide_its_failure(server):
    queue, seen, span = Queue(), [], contextvars.ContextVar("span")

    @queue.around
    def reported(job):
        try:
            yield
        except Exception as error:
            seen.append((job.handler, str(error)))

    @queue.around
    @contextlib.contextmanager
    def traced(job):
        if job.user == "early":
            raise OSError("no tracer")
        span.set(job.user)
        yield

    @queue.handler(name="divide")
    async def divide(by):
        return span.get(), 6 // by

    with working(queue):
        assert queue.result(divide.options(user="ann").submit(2)) == ["ann", 3]
        with pytest.raises(JobFailed, match="ZeroDivisionError"):
            queue.result(divide.submit(0))
        with pytest.raises(JobFailed, match="no tracer"):
            queue.result(divide.options(user="early").submit(2))
    assert [(handler, "zero" in said) for handler, said in seen] == [("divide", True), ("divide", False)]
    with pytest.raises(TypeError, match="cannot be async"):
        queue.around(asyncio.sleep)


def test_a_hook_that_fails_after_its_handler_fails_that_attempt(server):
    queue = Queue()

    @queue.around
    def committed(job):
        yield
        if job.attempt == 1:
            raise OSError("could not commit")

    with working(queue, lambda job: [job.attempt, job.handler]):
        assert queue.result(queue.submit(payload="p", retries=1)) == [2, None]


@pytest.mark.parametrize("user", [b"\xff", b"a\0b", b"a" * 1000])
def test_a_default_user_is_checked_as_a_user_is(server, user):
    with pytest.raises(QueueError, match="default_user|not UTF-8") as refused:
        Queue()._link.post_once("/v1/jobs", b'{"jobs": [{"payload": "p"}]}', default_user=user)
    assert refused.value.is_refusal and Queue().submit(payload="p") == 1


def test_heartbeats_keep_a_long_job_and_a_cancel_or_timeout_stops_it(server):
    queue = Queue()
    with working(queue, lambda job: job.stop.wait(float(job.payload)) or job.devices, lease=2, has={"gpus": 1}):
        long = queue.submit(payload="4", need={"gpus": 1})
        assert (queue.result(long), queue.status(long).attempts) == ({"gpus": [0]}, 1)
        cancelled = queue.submit(payload="600")
        eventually(lambda: queue.status(cancelled).state == "running")
        queue.cancel(cancelled)
        assert queue.wait(cancelled).state == "cancelled"
        assert queue.wait(queue.submit(payload="600", timeout=0.1)).reason == "it ran past its timeout"


def test_a_worker_and_a_wait_outlast_a_killed_server(server):
    queue, gate = Queue(), threading.Event()
    with working(queue, lambda job: gate.wait(), lease=2):
        id = queue.submit(payload="p")
        eventually(lambda: queue.status(id).state == "running")

        def restart():
            server.kill()
            time.sleep(2.2)
            gate.set()
            time.sleep(0.3)
            server.start()

        restarting = threading.Timer(0.3, restart)
        restarting.start()
        assert queue.wait(id)[1:3] == ("done", 1)
        restarting.join()
        assert queue.result(queue.submit(payload="p")) is True
    server.kill()
    with pytest.raises(QueueError, match="no server is running"):
        queue.status(id)


WORKER = """
    import time, fairfeed
    fairfeed.Queue().work(lambda job: print("started") or time.sleep(float(job.payload)))
    print("returned")
"""


@pytest.mark.parametrize("first", [signal.SIGINT, signal.SIGTERM])
def test_one_signal_finishes_the_job_in_hand(server, python, first):
    queue = Queue()
    ids = queue.submit_many([{"payload": "2"}] * 2)
    worker = python(WORKER)
    assert worker.stdout.readline().startswith("started")
    worker.send_signal(first)
    assert worker.stdout.read().endswith("returned\n")
    assert [queue.status(id).state for id in ids] == ["done", "queued"]


def test_a_second_ctrl_c_gives_it_back(server, python):
    queue = Queue()
    id = queue.submit(payload="600")
    worker = python(WORKER)
    assert worker.stdout.readline().startswith("started")
    worker.send_signal(signal.SIGINT)
    assert "finishing" in worker.stdout.readline()
    worker.send_signal(signal.SIGINT)
    assert worker.stdout.read().endswith("KeyboardInterrupt\n")
    assert queue.status(id).state == "queued"


def test_a_process_that_a_handler_forks_can_be_ended(server, python):
    queue = Queue()
    python("""
        import multiprocessing, time, fairfeed
        def handle(job):
            child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[600])
            child.start()
            time.sleep(0.3)
            child.terminate()
            child.join(20)
            child.kill()
            return child.exitcode
        fairfeed.Queue().work(handle)
    """)
    assert queue.result(queue.submit(payload="p")) == -signal.SIGTERM


def test_tls_tokens_and_a_list_of_servers(server, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "cert.pem"
    subprocess.run(
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=x -addext subjectAltName=IP:127.0.0.1".split()
        + ["-keyout", key, "-out", certificate], check=True, capture_output=True,
    )
    server.kill()
    said = server.start("--listen=127.0.0.1:0", "--tls-cert", certificate, "--tls-key", key)
    url, token = re.search("https://[^,]+", said)[0], server.run("token", "create", "--role=user")
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        others = ",".join(f"http://127.0.0.1:{each.getsockname()[1]}" for each in (closed, silent))
        queue = Queue(server=f"{others}, {url}/", token=token, cacert=str(certificate))
        assert queue.submit(payload="p") == 1
    with pytest.raises(QueueError, match="only a worker") as refused:
        queue.work(print)
    assert refused.value.status == 403
    with pytest.raises(QueueError, match="certificate"):
        Queue(server=url, token=token).status(1)
    with pytest.raises(QueueError, match="write https://"):
        Queue(server=url.replace("https", "http"), token=token).status(1)
    (tmp_path / "token").write_text(token + "\r\n", "utf-8-sig")
    monkeypatch.setenv("FAIRFEED_TOKEN_FILE", str(tmp_path / "token"))
    assert Queue(server=url, cacert=str(certificate)).submit(payload="p") == 2


@pytest.fixture
def behind_proxy(server):
    """Gives a queue whose first server is tests/support/proxy.py, with those arguments and {} for the real one."""
    server.kill()
    url = re.search("http://[^,]+", server.start("--listen=127.0.0.1:0"))[0]
    with contextlib.ExitStack() as stack:
        def start(*arguments, then=""):
            script = Path(__file__).parents[2] / "tests/support/proxy.py"
            command = [sys.executable, script, *(word.format(url) for word in arguments)]
            proxy = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(proxy.kill)
            servers = proxy.stdout.readline().strip() + then.format(url)
            return Queue(server=servers, token=server.run("token", "create", "--role=admin"))

        yield start


def test_a_submit_whose_answer_is_lost_stores_one_job(behind_proxy):
    queue = behind_proxy("{}", "/v1/jobs")
    assert [queue.submit(payload="p"), queue.submit(payload="p")] == [1, 2]


@pytest.mark.parametrize("status", ["502", "504"])
def test_a_worker_leaves_a_server_whose_proxy_cannot_reach_it(behind_proxy, status):
    with working(behind_proxy(status, then=",{}"), lambda job: job.payload):
        assert Queue().result(Queue().submit(payload="p"), timeout=60) == "p"


@pytest.mark.parametrize("address", [
    {"folder": "postgresql://user:secret@db/jobs"},
    {"server": "host:7700"},
    {"server": "http://a,"},
    {"server": "http://a", "token": "two\nlines"},
    {"server": "http://a", "folder": "b"},
])
def test_a_bad_address_is_refused_at_once(address):
    with pytest.raises(ValueError) as refused:
        Queue(**address)
    assert "secret" not in str(refused.value)
