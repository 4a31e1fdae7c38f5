"""Sends a server the logs and outcomes of a worker's jobs. Each call may be repeated after it has failed."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import Any

from ._attempt import Outcome
from ._link import Link, QueueError
from ._registry import handler_named_in
from ._seat import WITHDRAWN, Attempt

log = logging.getLogger("fairfeed")

_PART = 1_000_000


def _failure_of(attempt: Attempt, outcome: Outcome) -> dict[str, Any] | None:
    """A job is told to stop when its time since its lease is up, which was a moment before it began."""
    was_cut = outcome.failure == {"ending": "interrupted"} and time.monotonic() > attempt.overdue
    return {"ending": "timed_out"} if was_cut or 0 < attempt.lease["timeout"] < outcome.runtime else outcome.failure


def _log_failure(lease: dict[str, Any], failure: dict[str, Any]) -> None:
    if "retry_after" in failure and failure["ending"] == "interrupted":
        return
    endings = {"timed_out": "ran past its timeout", "interrupted": "was told to stop"}
    what = f"failed: {failure['reason']!r}" if "reason" in failure else endings[failure["ending"]]
    handler = lease.get("handler") or handler_named_in(lease["payload"])
    log.warning(
        "job %d %s (handler %r, user %r, attempt %d)", lease["id"], what, handler, lease["user"], lease["attempt"]
    )


class Reports:
    """The outcomes of one batch that have yet to be sent. `forget` is called with each job whose outcome has been."""

    def __init__(self, link: Link, batch: Sequence[Attempt], forget: Callable[[Attempt], None]) -> None:
        self._link = link
        self._forget = forget
        self._running = list(batch)
        self._done: list[tuple[Attempt, Outcome]] = []
        self._failed: list[tuple[Attempt, Outcome]] = []
        self._withdrawn: list[Attempt] = []

    def send(self, patience: float) -> None:
        self._sort_out()
        if self._withdrawn:
            leases = [attempt.lease["lease"] for attempt in self._withdrawn]
            self._link.post("/v1/fail", {"leases": leases, "ending": "withdrawn"}, patience=patience)
            while self._withdrawn:
                self._forget(self._withdrawn.pop())
        while self._done:
            self._complete_some(patience)
        while self._failed:
            attempt, (failure, _, runtime) = self._failed[0]
            self._send_log(attempt, patience)
            report = {"leases": [attempt.lease["lease"]], "measured": [{"runtime": runtime}], **(failure or {})}
            self._link.post("/v1/fail", report, patience=patience)
            self._forget(self._failed.pop(0)[0])
        for attempt in self._running:
            self._send_log(attempt, patience)

    def _sort_out(self) -> None:
        running = []
        for attempt in self._running:
            if (outcome := attempt.outcome) is None:
                running.append(attempt)
            elif outcome is WITHDRAWN:
                self._withdrawn.append(attempt)
            elif (failure := _failure_of(attempt, outcome)) is None:
                self._done.append((attempt, outcome))
            else:
                attempt.unsent_log += outcome.output if outcome.failure else b""
                _log_failure(attempt.lease, failure)
                self._failed.append((attempt, outcome._replace(failure=failure)))
        self._running = running

    def _complete_some(self, patience: float) -> None:
        report: dict[str, list[Any]] = {"leases": [], "measured": [], "results": []}
        size = 0
        for attempt, (_, output, runtime) in self._done:
            if size > _PART // 2:
                break
            self._send_log(attempt, patience)
            if is_large := len(output) > _PART // 2:
                for offset in range(0, len(output), _PART):
                    self._upload(attempt, "result", offset, output[offset:offset + _PART], patience)
            # With no result, the server would take the job's log for one.
            result = None if is_large or not (output or attempt.log_sent) else output.decode() or "null"
            report["leases"].append(attempt.lease["lease"])
            report["measured"].append({"runtime": round(runtime, 6)})
            report["results"].append(result)
            size += len(output)
        self._link.post("/v1/complete?in_time=true", report, patience=patience)
        for attempt, _ in self._done[:len(report["leases"])]:
            self._forget(attempt)
        del self._done[:len(report["leases"])]

    def _send_log(self, attempt: Attempt, patience: float) -> None:
        until = attempt.log_sent + len(attempt.unsent_log)
        while attempt.log_sent < until:
            part = bytes(attempt.unsent_log[:_PART])
            try:
                self._upload(attempt, "log", attempt.log_sent, part, patience)
            except QueueError as error:
                if error.status != 500:  # the server's disk is nearly full, and an outcome matters more than a log
                    raise
            del attempt.unsent_log[:len(part)]
            attempt.log_sent += len(part)

    def _upload(self, attempt: Attempt, what: str, offset: int, part: bytes, patience: float) -> None:
        path = f"/v1/leases/{attempt.lease['lease']}/{what}?offset={offset}"
        try:
            self._link.send("POST", path, part, patience=patience)
        except QueueError as error:
            if error.status != 409:  # the lease is over
                raise
