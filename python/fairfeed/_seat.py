"""Where a worker runs one job at a time. A seat gets quick jobs in batches, and can give back the rest of one."""

import collections
import contextlib
import math
import queue
import threading
import time
from collections.abc import Sequence
from typing import Any, Protocol

from ._attempt import News, Outcome, Runner, Stop

WITHDRAWN = Outcome({"ending": "withdrawn"})


class Attempt:
    """A job that the worker holds. Its seat fills in its log, its progress and at last its outcome."""

    def __init__(self, lease: dict[str, Any], log_limit: int) -> None:
        self.lease = lease
        self.log_limit = log_limit
        self.stop = Stop()
        self.outcome: Outcome | None = None
        self.progress: dict[str, Any] | None = None
        self.unsent_log = bytearray()
        self.log_sent = 0
        self.thread = threading.current_thread()
        self.confirmed = time.monotonic()
        self.overdue = self.confirmed + (lease["timeout"] or math.inf)
        self.lost = math.inf  # when the queue was found to have given up on it

    def hear(self, news: News) -> None:
        if isinstance(news, dict):
            self.progress = news
        elif len(self.unsent_log) < max(self.log_limit, 1 << 20):  # while the server is away, later lines are dropped
            self.unsent_log += news


class Seat(Protocol):
    def prepare(self) -> None:
        """It is called before a job is leased, so that no job pays for it."""

    def start(self, batch: Sequence[Attempt]) -> None:
        """Runs the jobs one after another, and returns at once."""

    def poll(self, seconds: float) -> bool:
        """Waits at most so long, and says whether every job of the batch has its outcome."""

    def recall(self) -> None:
        """Withdraws the jobs that have not begun, but for the first of the batch."""

    def hang_up(self) -> None:
        """It will get no more jobs."""


class InThread:
    """A seat that has a thread of its own."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._batches: queue.SimpleQueue[collections.deque[Attempt] | None] = queue.SimpleQueue()
        self._waiting: collections.deque[Attempt] = collections.deque()
        self._recallable = 0
        self._is_free = threading.Event()
        self._thread = threading.Thread(target=self._run, name="fairfeed-jobs", daemon=True)

    def prepare(self) -> None:
        if self._thread.ident is None:
            self._thread.start()

    def start(self, batch: Sequence[Attempt]) -> None:
        self._waiting, self._recallable = collections.deque(batch), len(batch) - 1
        self._is_free.clear()
        self._batches.put(self._waiting)

    def poll(self, seconds: float) -> bool:
        return self._is_free.wait(seconds)

    def recall(self) -> None:
        with contextlib.suppress(IndexError):
            while self._recallable > 0:
                self._recallable -= 1
                self._waiting.pop().outcome = WITHDRAWN

    def hang_up(self) -> None:
        self._batches.put(None)

    def _run(self) -> None:
        while (waiting := self._batches.get()) is not None:
            with contextlib.suppress(IndexError):  # none is left
                while attempt := waiting.popleft():
                    attempt.outcome = self._runner.run(attempt.lease, attempt.log_limit, attempt.stop, attempt.hear)
            self._is_free.set()
