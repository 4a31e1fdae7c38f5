"""Takes jobs from a queue, keeps their leases alive, and reports on them."""

import asyncio
import contextlib
import contextvars
import logging
import math
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from . import _event_loop
from ._link import Link, QueueError, encoded

_log = logging.getLogger("fairfeed")
_current: contextvars.ContextVar["Job"] = contextvars.ContextVar("job")

_POLL = 1.0  # short, so that a worker stops soon without abandoning a poll that may be answered
_PATIENCE = 3.0
_LOG_PART = 1_000_000


class GiveUp(Exception):
    """Raise it in a handler to fail the job with no further retry."""


class _Stop(threading.Event):
    """A handler that has not seen it set did all of its work."""

    was_seen = False

    def is_set(self) -> bool:
        self.was_seen = super().is_set()
        return self.was_seen

    def wait(self, timeout: float | None = None) -> bool:
        self.was_seen = super().wait(timeout)
        return self.was_seen


@dataclass(frozen=True)
class Job:
    """One attempt at a job, as its handler sees it."""

    id: int
    attempt: int
    user: str
    payload: str
    labels: dict[str, str]
    devices: dict[str, list[int]]
    stop: threading.Event = field(default_factory=threading.Event, repr=False)
    """Set when it is cancelled, has run past its timeout, or may have lost its lease."""


def current_job() -> Job:
    """The job that this thread is handling. Raises LookupError outside a handler."""
    return _current.get()


def _failure_from(error: BaseException, is_final: bool) -> tuple[bytes, dict[str, Any]]:
    said = traceback.TracebackException(type(error), error, None, compact=True)
    reason = f"{type(error).__name__}: {said}".replace("\0", "")[:1000].encode(errors="replace").decode()
    _log.warning("job %d failed: %r", current_job().id, reason)
    return "".join(traceback.format_exception(error)).encode(errors="replace"), {"reason": reason, "final": is_final}


# A process that a handler forks is no worker, and must end when it is told to.
def _restore_signals() -> None:
    while _displaced:
        signal.signal(*_displaced.popitem())


_displaced: dict[int, Any] = {}
os.register_at_fork(after_in_child=_restore_signals)


@dataclass
class _Running:
    job: Job
    overdue: float
    confirmed: float
    thread: threading.Thread = field(default_factory=threading.current_thread)
    lost: float = math.inf  # when the queue was found to have given up on it


class Worker:
    def __init__(self, link: Link, handle: Callable[[Job], Any], offer: dict[str, Any], stop: threading.Event):
        self._link = link
        self._handle = handle
        self._offer: dict[str, Any] = {**offer, "takes": "payloads", "wait": _POLL}
        self._duration: float = offer["duration"]
        # A job must be over here before the server gives it to another worker. The C++ agent keeps the same rule.
        self._longest_silence = self._duration - min(self._duration / 2, 8)
        self._stop = stop
        self._is_stopping = False  # a signal handler cannot safely set an Event
        self._running: dict[str, _Running] = {}
        self._failure: BaseException | None = None

    def run(self) -> None:
        threads = [threading.Thread(target=self._take_jobs, daemon=True) for _ in range(self._offer["seats"])]
        try:
            with self._signals_caught():
                for thread in threads:
                    thread.start()
                while busy := self._worth_waiting_for(threads):
                    busy[0].join(min(self._duration / 4, 1))
                    self._beat()
        except BaseException:
            self._give_back()
            raise
        if self._failure is not None:
            raise self._failure

    # Python cannot end a thread, so one that is stuck in a job is left behind, and ends with the process.
    def _worth_waiting_for(self, threads: list[threading.Thread]) -> list[threading.Thread]:
        patience = 2 * self._duration if self._goes_on() else _PATIENCE
        stuck = {held.thread: held.job.id for held in self._running.copy().values()
                 if time.monotonic() > held.lost + patience}
        others = [thread for thread in threads if thread.is_alive() and thread not in stuck]
        if stuck and not others and self._goes_on():
            raise RuntimeError(f"each thread is stuck in a job that the queue gave up on: {sorted(stuck.values())}")
        return others

    def _goes_on(self) -> bool:
        return not (self._is_stopping or self._stop.is_set())

    @contextlib.contextmanager
    def _signals_caught(self) -> Iterator[None]:
        def on_signal(number: int, frame: object) -> None:
            if self._is_stopping:
                raise KeyboardInterrupt
            self._is_stopping = True
            if self._running:
                _log.warning("finishing the jobs in hand; interrupt again to give them back")

        if threading.current_thread() is not threading.main_thread():
            yield
            return
        _displaced.update({number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)})
        try:
            yield
        finally:
            _restore_signals()

    def _take_jobs(self) -> None:
        try:
            while self._goes_on():
                reply = self._persist(lambda: self._link.lease(self._offer, _POLL + _PATIENCE), self._goes_on)
                for lease in reply["jobs"] if reply else ():
                    self._attempt(lease, reply["log_limit"])
        except BaseException as error:
            self._failure = error
            self._is_stopping = True

    def _attempt(self, lease: dict[str, Any], log_limit: int) -> None:
        token, now, stop = lease["lease"], time.monotonic(), _Stop()
        job = Job(
            lease["id"], lease["attempt"], lease["user"], lease["payload"], lease["labels"], lease["devices"], stop
        )
        running = self._running[token] = _Running(job, now + (lease["timeout"] or float("inf")), now)
        # A context of its own keeps what one job sets in a ContextVar from the next.
        output, failure = contextvars.copy_context().run(self._outcome_of, job, log_limit)
        if time.monotonic() > running.overdue:
            failure = {"ending": "timed_out"}
        elif stop.was_seen:
            failure = {"ending": "interrupted"}

        # A server that is down gives the lease its full time again when it is back.
        until = time.monotonic() + self._duration
        self._persist(
            lambda: self._report(token, output, failure), lambda: self._goes_on() or time.monotonic() < until
        )
        del self._running[token]

    def _outcome_of(self, job: Job, log_limit: int) -> tuple[bytes, dict[str, Any] | None]:
        _current.set(job)
        has_returned = False
        try:
            result = self._handle(job)
            if asyncio.iscoroutine(result):
                result = _event_loop.run(result, job.stop)
            has_returned = True
            output = b"" if result is None else encoded(result)
            if len(output) > log_limit:
                raise ValueError(f"the result has {len(output)} bytes, over the server's --log-limit; put it in a file")
            return output, None
        except BaseException as error:  # a handler's sys.exit fails its job, and no other
            return _failure_from(error, has_returned or isinstance(error, GiveUp))

    def _report(self, token: str, output: bytes, failure: dict[str, Any] | None) -> None:
        for offset in range(0, len(output), _LOG_PART):
            try:
                part = output[offset:offset + _LOG_PART]
                self._link.send("POST", f"/v1/leases/{token}/log?offset={offset}", part, patience=4 * _PATIENCE)
            except QueueError as error:
                if error.status != 409:  # the lease is over
                    raise
        path = "/v1/complete?in_time=true" if failure is None else "/v1/fail"
        self._link.post(path, {"leases": [token], **(failure or {})}, patience=_PATIENCE)

    def _beat(self) -> None:
        running, asked = self._running.copy(), time.monotonic()
        if not running:
            return
        with contextlib.suppress(QueueError):
            reply = self._link.post(
                "/v1/heartbeat", {"leases": list(running)}, patience=min(self._duration / 4, _PATIENCE)
            )
            for token, held in running.items():
                held.confirmed = asked
                if token in reply["stale"] or token in reply["cancelled"]:
                    held.job.stop.set()
                if token in reply["stale"]:
                    held.lost = min(held.lost, asked)
        for held in running.values():
            if asked > held.overdue or time.monotonic() - held.confirmed > self._longest_silence:
                held.job.stop.set()

    def _give_back(self) -> None:
        self._is_stopping = True
        running = self._running.copy()
        for held in running.values():
            held.job.stop.set()
        with contextlib.suppress(QueueError):
            if running:
                self._link.post("/v1/fail", {"leases": list(running), "ending": "interrupted"}, patience=_PATIENCE)

    @staticmethod
    def _persist(ask: Callable[[], Any], is_worth_it: Callable[[], bool]) -> Any:
        has_said = False
        while True:
            try:
                return ask()
            except QueueError as error:
                if error.is_refusal:
                    raise
                if not is_worth_it():
                    return None
                if not has_said:
                    _log.warning("%s; trying again until it answers", error)
                has_said = True
                time.sleep(0.25)
