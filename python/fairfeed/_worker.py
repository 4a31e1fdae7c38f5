"""Takes jobs from a queue, keeps their leases alive, and reports on them."""

import contextlib
import logging
import math
import os
import secrets
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ._attempt import Outcome, Stop
from ._link import Link, QueueError
from ._registry import handler_named_in

log = logging.getLogger("fairfeed")

_POLL = 1.0  # short, so that a worker stops soon without abandoning a poll that may be answered
_PATIENCE = 3.0
_LOG_PART = 1_000_000
_GRACE = 2.0  # the queue's default


class Seat(Protocol):
    """Where a worker runs one job at a time."""

    def prepare(self) -> None:
        """It is called before a job is leased, so that no job pays for it."""

    def run(self, lease: dict[str, Any], log_limit: int, stop: Stop) -> Outcome:
        ...


def catch_signals(on_signal: Callable[[int, object], None]) -> None:
    _displaced.update({number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)})


# A process that a handler forks is no worker, and must end when it is told to.
def _restore_signals() -> None:
    while _displaced:
        signal.signal(*_displaced.popitem())


_displaced: dict[int, Any] = {}
os.register_at_fork(after_in_child=_restore_signals)


@dataclass
class _Running:
    id: int
    stop: Stop
    grace: float
    overdue: float
    confirmed: float
    thread: threading.Thread = field(default_factory=threading.current_thread)
    lost: float = math.inf  # when the queue was found to have given up on it


def _log_failure(lease: dict[str, Any], failure: dict[str, Any]) -> None:
    endings = {"timed_out": "ran past its timeout", "interrupted": "was told to stop"}
    what = f"failed: {failure['reason']!r}" if "reason" in failure else endings[failure["ending"]]
    log.warning(
        "job %d %s (handler %r, user %r, attempt %d)",
        lease["id"], what, handler_named_in(lease["payload"]), lease["user"], lease["attempt"],
    )


class Worker:
    def __init__(
        self, link: Link, seats: Sequence[Seat], has: Mapping[str, float | str], duration: float, stop: threading.Event
    ) -> None:
        self._link = link
        self._seats = seats
        self._offer = {
            "worker": f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(2)}",
            "has": dict(has),
            "seats": len(seats),
            "takes": "payloads",
            "duration": duration,
            "wait": _POLL,
        }
        self._duration = duration
        # A job must be over here before the server gives it to another worker. The C++ agent keeps the same rule.
        self._longest_silence = self._duration - min(self._duration / 2, 8)
        self._short_grace = min(_GRACE, self._duration / 8)
        self._stop = stop
        self._is_stopping = False  # a signal handler cannot safely set an Event
        self._running: dict[str, _Running] = {}
        self._is_cut_off = False
        self._failure: BaseException | None = None

    def run(self) -> None:
        threads = [threading.Thread(target=self._take_jobs, args=[seat], daemon=True) for seat in self._seats]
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
        stuck = {held.thread: held.id for held in self._running.copy().values()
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
                log.warning("finishing the jobs in hand; interrupt again to give them back")

        if threading.current_thread() is not threading.main_thread():
            yield
            return
        catch_signals(on_signal)
        try:
            yield
        finally:
            _restore_signals()

    def _take_jobs(self, seat: Seat) -> None:
        try:
            while self._goes_on():
                seat.prepare()
                if not self._goes_on():
                    return
                reply = self._persist(lambda: self._link.lease(self._offer, _POLL + _PATIENCE), self._goes_on)
                for lease in reply["jobs"] if reply else ():
                    self._attempt(seat, lease, reply["log_limit"])
        except BaseException as error:
            self._failure = error
            self._is_stopping = True

    def _attempt(self, seat: Seat, lease: dict[str, Any], log_limit: int) -> None:
        token, now = lease["lease"], time.monotonic()
        running = _Running(lease["id"], Stop(), lease.get("grace", _GRACE), now + (lease["timeout"] or math.inf), now)
        self._running[token] = running
        try:
            output, failure = seat.run(lease, log_limit, running.stop)
        except BaseException:  # the seat is broken, and the queue takes the job back when its lease runs out
            del self._running[token]
            raise
        if time.monotonic() > running.overdue:
            failure = {"ending": "timed_out"}
        if failure is not None:
            _log_failure(lease, failure)

        # A server that is down gives the lease its full time again when it is back.
        until = time.monotonic() + self._duration
        self._persist(
            lambda: self._report(token, output, failure), lambda: self._goes_on() or time.monotonic() < until
        )
        del self._running[token]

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
                if token in reply["cancelled"]:
                    held.stop.set_with_grace(held.grace)
                if token in reply["stale"]:
                    held.stop.set_with_grace(min(held.grace, self._short_grace))
                    held.lost = min(held.lost, asked)
        for held in running.values():
            if asked > held.overdue:
                held.stop.set_with_grace(held.grace)
            if time.monotonic() - held.confirmed > self._longest_silence:
                held.stop.set_with_grace(min(held.grace, self._short_grace))

    def _give_back(self) -> None:
        self._is_stopping = True
        running = self._running.copy()
        for held in running.values():
            held.stop.set_with_grace(0)
        with contextlib.suppress(QueueError):
            if running:
                self._link.post("/v1/fail", {"leases": list(running), "ending": "interrupted"}, patience=_PATIENCE)

    def _persist(self, ask: Callable[[], Any], is_worth_it: Callable[[], bool]) -> Any:
        while True:
            try:
                answer = ask()
                self._is_cut_off = False
                return answer
            except QueueError as error:
                if error.is_refusal:
                    raise
                if not is_worth_it():
                    return None
                was_cut_off, self._is_cut_off = self._is_cut_off, True
                if not was_cut_off:
                    log.warning("%s; trying again until it answers", error)
                time.sleep(0.25)
