"""Runs one attempt at a job in this thread: its hooks, its handler, and what it returned or raised."""

import asyncio
import contextlib
import contextvars
import email.utils
import functools
import math
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import _event_loop
from ._link import encoded
from ._registry import handler_named_in
from ._values import Seconds, is_date, number

_current: contextvars.ContextVar["Job"] = contextvars.ContextVar("job")
_LONGEST_PAUSE = 3650 * 86400

News = bytes | dict[str, Any]
"""What a running job says: more of its log, or its progress."""


class GiveUp(Exception):
    """Raise it in a handler to fail the job with no further retry."""


def _seconds_until(after: Any) -> float:
    if after is None:
        raise TypeError('Retry needs a time; for a header that may be absent, write .get("Retry-After", 60)')
    if isinstance(after, str):
        with contextlib.suppress(ValueError):
            return float(after)
        after = email.utils.parsedate_to_datetime(after)
    return number(after) - (time.time() if is_date(after) else 0)


class Retry(Exception):
    """Raise it in a handler to run the job again after that time. That costs none of its retries, unless `spend`.

    `after` may be the text of an HTTP Retry-After header, which is a number of seconds or a date.
    """

    def __init__(self, after: Seconds | str, reason: str = "", *, spend: bool = False) -> None:
        self.after, self.spend = _seconds_until(after), spend
        if not self.after <= _LONGEST_PAUSE:
            raise ValueError("a retry must come within ten years")
        super().__init__(after, reason)
        self.after = max(self.after, 0)

    def __str__(self) -> str:
        return self.args[1] or f"it asked to run again in {self.after:g} s"


class Stop(threading.Event):
    """A handler that has not seen it set did all of its work."""

    was_seen = False
    deadline = math.inf  # when a job that has a process of its own is killed

    def set_with_grace(self, grace: float) -> None:
        self.deadline = min(self.deadline, time.monotonic() + grace)
        self.set()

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
    _handler: str | None = field(default=None, repr=False, compare=False)
    _tell: Callable[[News], None] = field(default=lambda news: None, repr=False, compare=False)

    @property
    def handler(self) -> str | None:
        """The handler that it names, with the module if that is named too, as in `app.mail.send`."""
        return self._handler or handler_named_in(self.payload)

    def log(self, line: object) -> None:
        """Adds a line to the job's log, which `fairfeed logs -f` and the dashboard show within a second."""
        self._tell(f"{line}\n".encode(errors="replace"))

    def progress(self, fraction: float | None = None, message: str = "") -> None:
        """Says how far the job is, from 0 to 1, for `fairfeed jobs` and the dashboard. It is cheap to call often."""
        if fraction is not None:
            fraction = None if math.isnan(fraction) else min(max(float(fraction), 0), 1)
        self._tell({"fraction": fraction, "message": _clipped(str(message), 256)})


Hook = Callable[[Job], contextlib.AbstractContextManager[Any]]


class Outcome(NamedTuple):
    failure: dict[str, Any] | None = None
    """The fields of the request that reports it, or None if the job is done."""
    output: bytes = b""
    """The result in JSON if it is done, and otherwise the end of its log."""
    runtime: float = 0


def current_job() -> Job:
    """The job that this thread is handling. Raises LookupError outside a handler."""
    if (job := _current.get(None)) is None:
        raise LookupError("current_job() works only in a job; in a test, run the job with fairfeed.testing.offline")
    return job


def current_user() -> str | None:
    return None if (job := _current.get(None)) is None else job.user


class Runner:
    """Runs a job in the calling thread."""

    def __init__(self, handle: Callable[[Job], Any], hooks: Sequence[Hook]) -> None:
        self._handle = handle
        self._hooks = hooks

    def run(self, lease: dict[str, Any], log_limit: int, stop: Stop, tell: Callable[[News], None]) -> Outcome:
        job = Job(
            lease["id"], lease["attempt"], lease["user"], lease["payload"], lease["labels"], lease["devices"], stop,
            lease.get("handler"), tell,
        )
        began = time.monotonic()
        # A context of its own keeps what one job sets in a ContextVar from the next.
        failure, output, _ = contextvars.copy_context().run(self._outcome_of, job, log_limit)
        if stop.was_seen:
            failure, output = {"ending": "interrupted"}, output if failure else b""
        return Outcome(failure, output, time.monotonic() - began)

    def _outcome_of(self, job: Job, log_limit: int) -> Outcome:
        _current.set(job)
        outcomes: list[Outcome] = []

        # It sits inside each hook, so that one which swallows an exception does not make the job a success.
        def note(kind: object, error: BaseException | None, trace: object, is_final: bool = False) -> None:
            if error is not None and not any(outcome.failure for outcome in outcomes):
                outcomes.append(_failure_from(error, is_final or isinstance(error, GiveUp)))

        # A handler's sys.exit fails its job, and no other.
        with contextlib.suppress(BaseException), contextlib.ExitStack() as stack:
            stack.push(note)
            for hook in self._hooks:
                stack.enter_context(hook(job))
                stack.push(note)
            result = self._handle(job)
            if asyncio.iscoroutine(result):
                result = _event_loop.run(result, job.stop)
            stack.push(functools.partial(note, is_final=True))  # a retry would give a result that is no better
            outcomes.append(Outcome(None, _output_of(result, log_limit)))
        return outcomes[-1]


def _output_of(result: Any, log_limit: int) -> bytes:
    output = b"" if result is None else encoded(result)
    if len(output) > log_limit:
        raise ValueError(f"the result has {len(output)} bytes, over the server's --log-limit; put it in a file")
    return output


def _clipped(text: str, size: int) -> str:
    return text.replace("\0", "")[:size].encode(errors="replace")[:size].decode(errors="ignore")


def _failure_from(error: BaseException, is_final: bool) -> Outcome:
    if isinstance(error, Retry):
        ending = "exited" if error.spend else "interrupted"
        return Outcome({"ending": ending, "reason": _clipped(str(error), 1000), "retry_after": error.after})
    said = traceback.TracebackException(type(error), error, None, compact=True)
    reason = _clipped(f"{type(error).__name__}: {said}", 1000)
    trace = "".join(traceback.format_exception(error)).encode(errors="replace")
    return Outcome({"reason": reason, "final": is_final}, trace)
