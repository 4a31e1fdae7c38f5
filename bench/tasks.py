"""Empty Python handlers that return a result, beside Celery on Redis. Both sync every write.

Each backlog is stored first. The time is from when a tenth of it is done until all of it is, which leaves out the
workers' start. Our handler returns its clock, which shows how long after its lease each job began.
"""

import contextlib
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import fairfeed

PROGRAM = sys.argv[1]
ROUNDS = 3
USERS = 1_000

OURS = """
import fairfeed, time
queue = fairfeed.Queue("queue")

@queue.handler
def echo(number):
    return time.time()
"""

CELERY = """
import os, celery
app = celery.Celery("tasks", broker=os.environ["REDIS"] + "/0", backend=os.environ["REDIS"] + "/1")
app.conf.update(task_acks_late=True, worker_prefetch_multiplier=int(os.environ["PREFETCH"]))

@app.task
def echo(number):
    return number
"""


@contextlib.contextmanager
def running(folder: str, *command: str, **variables: str) -> Iterator["subprocess.Popen[bytes]"]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=folder, env=os.environ | variables, stdout=quiet, stderr=quiet) as process:
        try:
            yield process
        finally:
            process.terminate()


def timed(worker: "subprocess.Popen[bytes]", jobs: int, count_done: Callable[[], int]) -> float:
    def reach(least: int) -> tuple[int, float]:
        while (done := count_done()) < least:
            assert worker.poll() is None, "the worker has exited"
            time.sleep(0.02)
        return done, time.monotonic()

    (first, began), (last, ended) = reach(jobs // 10), reach(jobs)
    return (last - first) / (ended - began)


@contextlib.contextmanager
def served() -> Iterator[tuple[str, fairfeed.Queue]]:
    with tempfile.TemporaryDirectory() as folder, running(folder, PROGRAM, "serve", "-j0", "--queue=queue"):
        while not Path(folder, "queue/api.sock").exists():
            time.sleep(0.01)
        yield folder, fairfeed.Queue(Path(folder, "queue"))


def ours(flags: str, delays: list[float], jobs: int = 100_000) -> float:
    """Adds to `delays` the seconds from lease to start of a sample of the jobs."""
    with served() as (folder, queue):
        Path(folder, "tasks.py").write_text(OURS)
        echo = queue.handler(name="echo")(print)
        ids = queue.submit_many({**echo.job(number), "user": number % USERS} for number in range(jobs))
        with running(folder, sys.executable, "-Bm", "fairfeed.worker", "tasks", *flags.split()) as worker:
            rate = timed(worker, jobs, lambda: int(queue.overview(limit=0)["total"]["done"]))
        delays += (queue.result(id) - queue.job(id)["started"] for id in ids[::101])
        return rate


def celery(flags: str, prefetch: int, jobs: int = 4_000) -> float:
    import redis

    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    variables = {"REDIS": f"redis://127.0.0.1:{port}", "PREFETCH": str(prefetch)}
    server = f"redis-server --bind 127.0.0.1 --port {port} --appendonly yes --appendfsync always".split()
    with tempfile.TemporaryDirectory() as folder, running(folder, *server, "--save", ""):
        Path(folder, "tasks.py").write_text(CELERY)
        submit = f"import tasks\nfor number in range({jobs}): tasks.echo.delay(number)"
        subprocess.run([sys.executable, "-Bc", submit], cwd=folder, env=os.environ | variables, check=True)
        words = f"-Bm celery -A tasks worker --without-gossip --without-mingle --without-heartbeat {flags}"
        with running(folder, sys.executable, *words.split(), **variables) as worker:
            return timed(worker, jobs, redis.Redis(port=port, db=1).dbsize)


def main() -> None:
    delays: list[float] = []
    cases: dict[str, Callable[[], float]] = {
        "Celery, 2 processes": lambda: celery("-c2", 4),
        "Celery, 4 processes, prefetching 64 each": lambda: celery("-c4", 64),
        "Celery, 1 solo process, prefetching 64": lambda: celery("-Psolo -c1", 64),
        "fairfeed, 2 processes": lambda: ours("--processes 2", delays),
        "fairfeed, 4 processes": lambda: ours("--processes 4", []),
        "fairfeed, 4 threads": lambda: ours("--threads 4", []),
    }
    print(f"\nEmpty Python handlers that return a result, with every write synced; {USERS:,} users", flush=True)
    rounds = [{name: case() for name, case in cases.items()} for _ in range(ROUNDS)]
    medians = {name: statistics.median(each[name] for each in rounds) for name in cases}
    for name, median in medians.items():
        rates = [each[name] for each in rounds]
        print(f"  {name:<52}{median:>9,.0f} jobs/s  ({min(rates):,.0f} to {max(rates):,.0f})")
    ratio = medians["fairfeed, 2 processes"] / max(rate for name, rate in medians.items() if "Celery" in name)
    print(f"  {'2 processes, over the best of Celery':<52}{ratio:>9.1f}  (goal 10{'' if ratio >= 10 else ': MISSED'})")
    cuts = statistics.quantiles(delays, n=100)
    print(f"  {'2 processes, from lease to start':<52}{cuts[49] * 1e3:>9.1f} ms  ({cuts[98] * 1e3:.1f} at the p99)")


if __name__ == "__main__":
    main()
