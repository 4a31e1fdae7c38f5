"""Strict order for a key, with millions of keys in the queue.

Every twentieth key has two jobs, and the first of them asks to be retried. The handlers return their clocks, which
show whether the second waited.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tasks import USERS, running, served, timed

RUN = 100_000

STEPS = """
import fairfeed, time
queue = fairfeed.Queue("queue")

@queue.handler
def step(stumbles):
    if stumbles and fairfeed.current_job().attempt == 1:
        raise fairfeed.Retry(0.05)
    return time.monotonic()
"""


def measure(keys: int) -> tuple[float, float]:
    """Returns the jobs a second that were submitted, and that were run."""
    with served() as (folder, queue):
        Path(folder, "steps.py").write_text(STEPS)
        step = queue.handler(name="step")(print)
        firsts: list[int] = []

        def jobs() -> Iterator[dict[str, Any]]:
            for key in range(keys):
                place = {"user": key % USERS, "sequence": f"account {key}"}
                if key // USERS % 20 == 0:
                    firsts.append(key + len(firsts))
                    yield {**step.job(True), **place}
                yield {**step.job(False), **place}

        began = time.monotonic()
        ids = queue.submit_many(jobs())
        submitted = len(ids) / (time.monotonic() - began)
        with running(folder, sys.executable, "-Bm", "fairfeed.worker", "steps", "--processes=2") as worker:
            ran = timed(worker, RUN, lambda: int(queue.overview(limit=0)["total"]["done"]))
            for first in firsts[:2 * USERS]:
                assert queue.result(ids[first]) < queue.result(ids[first + 1]), f"job {ids[first]} was overtaken"
        return submitted, ran


def main() -> None:
    print(f"\nJobs in sequences, of {USERS:,} users: submit them all, then run {RUN:,}", flush=True)
    for keys in (200_000, 2_000_000):
        submitted, ran = measure(keys)
        print(f"  {keys:>9,} keys{submitted:>12,.0f} submitted a second{ran:>12,.0f} run a second", flush=True)


if __name__ == "__main__":
    main()
