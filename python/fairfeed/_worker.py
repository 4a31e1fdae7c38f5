"""Takes jobs from a queue, keeps their leases alive, and reports on them."""

import contextlib
import os
import secrets
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ._link import Link, QueueError
from ._reports import Reports, log
from ._seat import WITHDRAWN, Attempt, Seat

_POLL = 1.0  # short, so that a worker stops soon without abandoning a poll that may be answered
_PATIENCE = 3.0
_GRACE = 2.0  # the queue's default

# A job that has been fetched can no longer give way to a newcomer's. So a seat fetches only as many as should take
# it _HORIZON seconds, and if they have taken _STALL it gives the rest back.
_HORIZON = 0.005
_STALL = 0.02
_MOST_AT_ONCE = 1_000
_REPORT_EVERY = 0.25


class Offer(NamedTuple):
    has: Mapping[str, float | str]
    lease: float
    handlers: Callable[[], list[str] | None]
    """It gives the same list for as long as that holds, or None to take every payload."""


def catch_signals(on_signal: Callable[[int, object], None]) -> None:
    _displaced.update({number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)})


# A process that a handler forks is no worker, and must end when it is told to.
def _restore_signals() -> None:
    while _displaced:
        signal.signal(*_displaced.popitem())


_displaced: dict[int, Any] = {}
os.register_at_fork(after_in_child=_restore_signals)


def _next_size(batch: Sequence[Attempt], seconds: float) -> int:
    """How many jobs to ask for after these took so long. It at most doubles, since the first may be unlike the rest."""
    ran = sum(each.outcome is not None and each.outcome is not WITHDRAWN for each in batch)
    return int(max(min(_HORIZON * ran / max(seconds, 1e-6), 2 * ran, _MOST_AT_ONCE), 1))


class Worker:
    def __init__(self, link: Link, seats: Sequence[Seat], offer: Offer, stop: threading.Event) -> None:
        self._link = link
        self._seats = seats
        self._offer = {
            "worker": f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(2)}",
            "has": dict(offer.has),
            "seats": len(seats),
            "takes": "payloads",
            "duration": offer.lease,
            "wait": _POLL,
        }
        self._handlers = offer.handlers
        self._known_handlers: tuple[list[str], str] | None = None  # a list that the server has, and its id
        self._duration = offer.lease
        # A job must be over here before the server gives it to another worker. The C++ agent keeps the same rule.
        self._longest_silence = self._duration - min(self._duration / 2, 8)
        self._short_grace = min(_GRACE, self._duration / 8)
        self._stop = stop
        self._is_stopping = False  # a signal handler cannot safely set an Event
        self._running: dict[str, Attempt] = {}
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
        stuck = {held.thread: held.lease["id"] for held in self._running.copy().values()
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
        most = 1
        try:
            while self._goes_on():
                seat.prepare()
                if not self._goes_on():
                    return
                reply = self._persist(lambda: self._lease(most), self._goes_on)
                batch = [Attempt(lease, reply["log_limit"]) for lease in reply["jobs"]] if reply else []
                most = _next_size(batch, self._see_through(seat, batch)) if batch else 1
        except BaseException as error:
            self._failure = error
            self._is_stopping = True
        finally:
            seat.hang_up()

    def _lease(self, most: int) -> Any:
        handlers, known = self._handlers(), self._known_handlers
        if known is not None and known[0] is handlers:
            try:
                return self._link.lease({**self._offer, "max": most, "handlers_id": known[1]}, _POLL + _PATIENCE)
            except QueueError as error:
                if error.status != 409:  # the server has forgotten the list, or is another
                    raise
        reply = self._link.lease({**self._offer, "max": most, "handlers": handlers}, _POLL + _PATIENCE)
        if handlers is not None:
            self._known_handlers = handlers, reply["handlers_id"]
        return reply

    def _see_through(self, seat: Seat, batch: Sequence[Attempt]) -> float:
        """Runs the jobs and reports on them. Returns the seconds that the seat took, its own work included."""

        def forget(attempt: Attempt) -> None:
            self._running.pop(attempt.lease["lease"], None)

        reports = Reports(self._link, batch, forget)
        self._running.update((attempt.lease["lease"], attempt) for attempt in batch)
        try:
            began = time.monotonic()
            seat.start(batch)
            is_over = seat.poll(_STALL)
            if not is_over:
                seat.recall()
            while not is_over:
                # It does not wait long for the server, since the seat may have a job to kill.
                with contextlib.suppress(QueueError):
                    reports.send(min(self._duration / 8, _PATIENCE))
                is_over = seat.poll(_REPORT_EVERY)
            took = time.monotonic() - began
            # A server that is down gives the lease its full time again when it is back.
            until = time.monotonic() + self._duration
            self._persist(lambda: reports.send(4 * _PATIENCE), lambda: self._goes_on() or time.monotonic() < until)
            return took
        finally:  # if the seat is broken, the queue takes the jobs back when their leases run out
            for attempt in batch:
                forget(attempt)

    def _beat(self) -> None:
        running, asked = self._running.copy(), time.monotonic()
        if not running:
            return
        with contextlib.suppress(QueueError):
            for start in range(0, len(running), _MOST_AT_ONCE):
                self._renew(list(running.items())[start:start + _MOST_AT_ONCE], asked)
        for held in running.values():
            if asked > held.overdue:
                held.stop.set_with_grace(held.lease.get("grace", _GRACE))
            if time.monotonic() - held.confirmed > self._longest_silence:
                self._stop_soon(held)

    def _renew(self, running: Sequence[tuple[str, Attempt]], asked: float) -> None:
        request = {"leases": [token for token, _ in running], "progress": [held.progress for _, held in running]}
        reply = self._link.post("/v1/heartbeat", request, patience=min(self._duration / 4, _PATIENCE))
        cancelled, stale = set(reply["cancelled"]), set(reply["stale"])
        for token, held in running:
            held.confirmed = asked
            if token in cancelled:
                held.stop.set_with_grace(held.lease.get("grace", _GRACE))
            if token in stale:
                self._stop_soon(held)
                held.lost = min(held.lost, asked)

    def _stop_soon(self, held: Attempt) -> None:
        held.stop.set_with_grace(min(held.lease.get("grace", _GRACE), self._short_grace))

    def _give_back(self) -> None:
        self._is_stopping = True
        running = self._running.copy()
        for held in running.values():
            held.stop.set_with_grace(0)
        with contextlib.suppress(QueueError):
            for start in range(0, len(running), _MOST_AT_ONCE):
                leases = list(running)[start:start + _MOST_AT_ONCE]
                self._link.post("/v1/fail", {"leases": leases, "ending": "interrupted"}, patience=_PATIENCE)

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
