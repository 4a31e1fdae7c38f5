"""Applications on a real PostgreSQL: the example in Django, and submitting in a transaction of each library.

Django 6 needs a later Python than Debian's, so these run their programs under the one from conda-forge.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import textwrap
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from conftest import PROGRAM, eventually

from fairfeed import Queue

ROOT = Path(__file__).resolve().parents[2]
PYTHON = Path(os.environ["FAIRFEED_BUILD"], "conda/bin/python")

pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="./dev takes Django from conda-forge, with micromamba")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def postgres():
    """Gives the variables by which libpq finds it."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda folder: int(folder.parent.name))
    with tempfile.TemporaryDirectory() as folder:
        account = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
        if account:
            shutil.chown(folder, "nobody")
        subprocess.run([programs / "initdb", "-NAtrust", "-Upostgres", "-EUTF8", folder], check=True, **account)
        variables = {"PGHOST": "127.0.0.1", "PGPORT": str(free_port()), "PGUSER": "postgres"}
        command = [programs / "postgres", "-FD", folder, "-k", "", "-h", "127.0.0.1", "-p", variables["PGPORT"]]
        with subprocess.Popen(command, **account) as process:
            try:
                eventually(lambda: subprocess.call([programs / "pg_isready", "-q"], env=variables) == 0)
                yield variables
            finally:
                process.send_signal(3)


class Shop:
    """A copy of the example, with a database and a queue of its own. Its role and its token have the least rights."""

    def __init__(self, folder, postgres, name):
        self.folder, self.processes = folder, []
        shutil.copytree(ROOT / "examples/django", folder / "1")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("FAIRFEED_")}
        self.env |= {**postgres, "XDG_STATE_HOME": str(folder), "PYTHONPATH": str(ROOT / "python")}
        self.env["PYTHONDONTWRITEBYTECODE"] = "1"
        self.sql(f"CREATE ROLE {name} LOGIN", f"CREATE DATABASE {name} OWNER {name}")
        self.env["PGDATABASE"] = name
        address, url = f"127.0.0.1:{free_port()}", f"--queue=postgresql:///{name}"
        self.start("serve", PROGRAM, "serve", "-j0", "--backoff=10ms", "--listen", address, url)
        eventually(lambda: "serving" in self.said("serve"))
        self.sql(f"GRANT USAGE ON SCHEMA fairfeed TO {name}", f"GRANT EXECUTE ON FUNCTION fairfeed.submit TO {name}")

        def token(*flags):
            return self.run(PROGRAM, "token", "create", url, *flags)

        self.queue = Queue(server=f"http://{address}", token=token("--role=admin"))
        (folder / "worker.token").write_text(token("--role=worker"))
        own = token("--role=user", "--any-user", "--db-role", name)
        self.env |= {"FAIRFEED_SERVER": f"http://{address}", "FAIRFEED_TOKEN": own, "PGUSER": name}

    def run(self, *command, release="1"):
        folder = self.folder / release
        done = subprocess.run(command, cwd=folder, env=self.env, capture_output=True, text=True, timeout=100)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def sql(self, *statements):
        return self.run("psql", "-XAtq", *(f"-c{statement}" for statement in statements))

    def start(self, name, *command, release="1"):
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(command, cwd=self.folder / release, env=self.env, stdout=log, stderr=log)
        self.processes.append(process)
        return process

    def said(self, name):
        return (self.folder / f"{name}.log").read_text()

    def work(self, *flags, release="1"):
        command = [PYTHON, "manage.py", "fairfeed_worker", "--token-file=../worker.token", *flags]
        return self.start(f"worker-{release}", *command, release=release)

    def shell(self, script, release="1"):
        return self.run(PYTHON, "manage.py", "shell", "-v0", "-c", textwrap.dedent(script), release=release)

    def add_tasks(self, source, release="1"):
        with (self.folder / release / "shop/tasks.py").open("a") as tasks:
            tasks.write(textwrap.dedent(source))

    def open(self):
        self.run(PYTHON, "manage.py", "migrate", "--run-syncdb")
        self.port = free_port()
        self.start("web", PYTHON, "-u", "manage.py", "runserver", "--noreload", f"127.0.0.1:{self.port}")
        eventually(lambda: "Starting" in self.said("web"))

    def ask(self, path, **form):
        body = urllib.parse.urlencode(form).encode() if form else None
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/{path}", body) as reply:
            return json.load(reply)


@pytest.fixture
def shop(tmp_path, postgres):
    started = Shop(tmp_path, postgres, f"shop{free_port()}")
    yield started
    for process in started.processes:
        process.kill()
        process.wait()


def test_the_guides_commands_start_the_shop(tmp_path, postgres):
    commands = re.search(r"```sh\n(.*?)```", (ROOT / "docs/tasks.md").read_text(), re.DOTALL)[1]
    script = f"""trap 'for job in $(jobs -p | tac); do kill $job; wait $job; done' EXIT
        {commands.replace("7700", str(free_port()))}
        until fairfeed wait --user ann --timeout 60 2>/dev/null; do [ $? = 3 ]; done
        psql -Atc 'SELECT tenant, name FROM shop_product'"""
    variables = {**postgres, "PATH": f"{PROGRAM.parent}:{PYTHON.parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    variables |= {"PYTHONPATH": str(ROOT / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
    folder = shutil.copytree(ROOT / "examples/django", tmp_path / "shop")
    printed = subprocess.check_output(["bash", "-ec", script], cwd=folder, env=variables, text=True, timeout=100)
    assert printed.splitlines()[-1] == "ann|teapot"


def test_a_flood_of_imports_holds_up_no_email_and_a_rollback_leaves_no_job(shop):
    shop.open()
    assert shop.ask("big/catalog", names=" ".join(map(str, range(2000)))) == {"importing": 2000}
    shop.work("--processes=2")
    eventually(lambda: shop.queue.overview()["total"]["done"] > 10)

    with pytest.raises(urllib.error.HTTPError, match="402"):
        shop.ask("ann/orders", address="nobody@example.org", card="declined")
    for tenant in ("ann", "bob", "carl"):
        receipt = shop.ask(f"{tenant}/orders", address=f"{tenant}@example.org")["receipt"]
        eventually(lambda: shop.ask(f"receipts/{receipt}")["value"] == f"sent to {tenant}@example.org")
        job = shop.queue.job(int(receipt))
        imports = shop.queue.jobs(user="big", state="done")
        passed = [each for each in imports if job["submitted"] < each["started"] < job["started"]]
        assert job["user"] == tenant and len(passed) < 20, "it would be 2,000 in a plain queue"
    assert len(shop.queue.jobs(user="ann")) == 1 and shop.sql("SELECT count(*) FROM shop_order") == "3"
    assert shop.queue.overview(user="big")["users"][0]["queued"] > 0


def test_a_deploy_with_old_and_new_workers_fails_no_job(shop):
    shop.run(PYTHON, "manage.py", "migrate", "--run-syncdb")
    shutil.copytree(shop.folder / "1", shop.folder / "2")
    shop.add_tasks("""
        @task
        @job_options(retries=0)
        def send_survey(tenant):
            return "asked"
    """, release="2")
    old = shop.work("--processes=1")
    shop.shell("""
        from shop.tasks import *
        for number in range(30):
            send_survey.enqueue("ann"), import_product.enqueue("ann", str(number))
    """, release="2")
    eventually(lambda: shop.queue.overview()["total"]["done"] >= 15)
    assert {job["attempt"] for job in shop.queue.jobs(handler="shop.tasks.send_survey")} == {0}
    shop.work("--processes=1", release="2")
    old.terminate()
    assert old.wait(60) == 0
    eventually(lambda: shop.queue.overview()["total"]["done"] == 60)
    assert {job["attempt"] for job in shop.queue.jobs()} == {1}


def test_the_backend_has_all_that_djangos_interface_asks(shop):
    shop.run(PYTHON, "manage.py", "migrate", "--run-syncdb")
    settings = shop.folder / "1/shop/settings.py"
    settings.write_text(settings.read_text() + textwrap.dedent("""
        TASKS["default"]["QUEUES"] = ["default", "slow"]
        DATABASES["default"] |= {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}
    """))
    shop.add_tasks("""
        from django.db import connection
        from django.tasks.signals import task_finished

        @task(takes_context=True)
        def flaky(context, tenant, times):
            if context.attempt <= times:
                raise Order.DoesNotExist("not yet")
            return context.attempt

        @task
        async def count():
            return await Order.objects.acount(), current_job().user

        @task
        def spawn(*, tenant):
            return count.enqueue().id

        @task
        def session():
            Order.objects.count()
            return connection.connection.info.backend_pid

        def finished(task_result, **rest):
            print("finished", task_result.task.name, task_result.status, Order.objects.count())
        task_finished.connect(finished)
    """)
    shop.work("--processes=1", "--queue-name=default")
    shop.shell("""
        import asyncio, datetime, time
        from django.db import connection, transaction
        from django.tasks import default_task_backend as backend
        from django.tasks.exceptions import TaskResultDoesNotExist
        from django.utils import timezone
        from fairfeed.testing import offline
        from shop.tasks import *

        def ended(result):
            backend.queue.wait(int(result.id), 60)
            result.refresh()
            return result

        def raises(kind, call):
            try:
                call()
            except kind:
                return True

        good, bad = ended(flaky.enqueue("ann", 1)), ended(flaky.using(priority=5).enqueue(7, times=9))
        assert (good.return_value, good.attempts, len(good.errors), good.args) == (2, 2, 1, ["ann", 1])
        assert good.enqueued_at <= good.started_at < good.last_attempted_at <= good.finished_at
        assert (bad.status, bad.attempts, bad.errors[3].traceback.count("not yet")) == ("FAILED", 4, 2)
        assert bad.errors[0].exception_class_path == "shop.models.Order.DoesNotExist"
        assert [backend.queue.job(int(bad.id))[key] for key in ("user", "priority")] == ["7", 5]
        assert ended(count.get_result(ended(spawn.enqueue(tenant="bob")).return_value)).return_value == [0, "bob"]
        assert ended(asyncio.run(count.aenqueue())).status == "SUCCESSFUL"

        first = ended(session.enqueue()).return_value
        connection.cursor().execute("SELECT pg_terminate_backend(%s, 5000)", [first])
        again = ended(session.enqueue())
        assert again.attempts == 1 and again.return_value != first

        slow = session.using(queue_name="slow").enqueue()
        later = session.using(run_after=timezone.now() + datetime.timedelta(hours=1)).enqueue()
        ended(session.enqueue())
        assert [session.get_result(each.id).status for each in (slow, later)] == ["READY", "READY"]
        assert session.get_result(slow.id).task.queue_name == "slow"
        assert all(raises(TaskResultDoesNotExist, lambda: session.get_result(id)) for id in ("999", "x", "-1"))
        assert raises(TypeError, lambda: flaky.enqueue("ann"))

        with offline(backend.queue, inline=True) as jobs:
            assert flaky.get_result(flaky.enqueue("ann", 2).id).return_value == 3
            assert jobs.submitted[0].options["user"] == "ann"

        with transaction.atomic():
            Order.objects.create(tenant="ann", address="only in this transaction")
            with offline(backend.queue, inline=True):
                assert count.get_result(count.enqueue().id).return_value == [1, "test"]
            undone = backend.queue.fan_in([backend.job(spawn, tenant="ann")], backend.job(count))
            transaction.set_rollback(True)
        last = backend.queue.fan_in([backend.job(spawn, tenant="ann")], backend.job(count))
        assert backend.queue.result(last, 60) == [0, "ann"]
        assert raises(TaskResultDoesNotExist, lambda: count.get_result(str(undone)))
    """)
    assert "finished count SUCCESSFUL 0" in shop.said("worker-1") and "finished flaky FAILED" in shop.said("worker-1")


CONNECTIONS = {
    "psycopg": "import psycopg; connection = psycopg.connect(row_factory=psycopg.rows.dict_row)",
    "psycopg2": "import psycopg2; connection = psycopg2.connect('')",
    "sqlalchemy": "from sqlalchemy import create_engine, orm\n"
                  "connection = orm.Session(create_engine('postgresql+psycopg2://'))",
    "async psycopg": "import psycopg; connection = run(psycopg.AsyncConnection.connect())",
    "async sqlalchemy": "from sqlalchemy.ext import asyncio as ext\n"
                        "connection = ext.AsyncSession(ext.create_async_engine('postgresql+psycopg://'))",
}

IN_A_TRANSACTION = """
from datetime import datetime, timedelta
queue = fairfeed.Queue()
send = queue.handler(name="send", user="it's 100%")(print)
submit = lambda handler, *args: run(handler.asubmit(*args)) if is_async else handler.submit(*args)
many = lambda queue, jobs: run(queue.aio.submit_many(jobs)) if is_async else queue.submit_many(jobs)

lost = submit(send.using(connection), "lost")
run(connection.rollback())
first = submit(send.options(batch="first"))
options = dict(
    batch="b", priority=2, retries=3, timeout=timedelta(minutes=1), grace=5, preemptible=True, requeue_on=75,
    labels={"a": "é"}, need={"memory": "1.5G"}, at=datetime(2100, 1, 1), after=[first], after_any_batch=["first"],
    max_running=2, debounce=1.5, backoff=2, max_backoff=9, jitter=0.5, handler="named",
)
ids = [submit(send.options(**options, unique_key="u1"), "\\0 :x %s")]
ids += [submit(send.using(connection).options(**options, unique_key="u2"), "\\0 :x %s")]
chain = many(queue.using(connection), [
    {"args": ["echo", "a b"], "env": {"A": "1"}, "output": "out", "on_end": "true", "key": "k", "sequence": "s"},
    {"payload": "p", "after_any": [-1]},
])
run(connection.commit())

jobs = [queue.job(id) for id in ids]
assert {name for name in jobs[0] if jobs[0][name] != jobs[1][name]} == {"id", "submitted", "unique_key"}, jobs
assert [job["after_any"] for job in queue.jobs() if job["id"] > chain[0]] == [chain[:1]] * 2
assert [queue.job(chain[0])[name] for name in ("output", "key", "sequence")] == ["out", "k", "s"]
assert queue.jobs(ids=[lost]) == []
"""


@pytest.mark.parametrize("library", CONNECTIONS)
def test_a_job_is_submitted_in_a_transaction_with_the_same_options(shop, library):
    prelude = f"import asyncio, fairfeed\nis_async = {library.startswith('async')}\n" \
        "run = asyncio.new_event_loop().run_until_complete if is_async else lambda done: done\n"
    shop.run(PYTHON, "-c", prelude + CONNECTIONS[library] + IN_A_TRANSACTION)
    eventually(lambda: not any("about to be taken in" in shop.queue.why(job["id"]) for job in shop.queue.jobs()))
    assert shop.queue.jobs(state="failed") == []
