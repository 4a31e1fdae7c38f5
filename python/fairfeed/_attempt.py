"""Runs one attempt at a job in this thread: its hooks, its handler, and what it returned or raised."""

import asyncio
import contextlib
import contextvars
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

_current: contextvars.ContextVar["Job"] = contextvars.ContextVar("job")


class GiveUp(Exception):
    """Raise it in a handler to fail the job with no further retry."""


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

    @property
    def handler(self) -> str | None:
        """The handler that its payload names, with the module if that is named too, as in `app.mail.send`."""
        return handler_named_in(self.payload)


Hook = Callable[[Job], contextlib.AbstractContextManager[Any]]


class Outcome(NamedTuple):
    output: bytes
    failure: dict[str, Any] | None
    """The fields of the request that reports it, or None if the job is done."""


def current_job() -> Job:
    """The job that this thread is handling. Raises LookupError outside a handler."""
    return _current.get()


class InThread:
    """A seat of a worker that runs each job in the thread that leased it."""

    def __init__(self, handle: Callable[[Job], Any], hooks: Sequence[Hook]) -> None:
        self._handle = handle
        self._hooks = hooks

    def prepare(self) -> None:
        pass

    def run(self, lease: dict[str, Any], log_limit: int, stop: Stop) -> Outcome:
        job = Job(
            lease["id"], lease["attempt"], lease["user"], lease["payload"], lease["labels"], lease["devices"], stop
        )
        # A context of its own keeps what one job sets in a ContextVar from the next.
        outcome = contextvars.copy_context().run(self._outcome_of, job, log_limit)
        return outcome._replace(failure={"ending": "interrupted"}) if stop.was_seen else outcome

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
            outcomes.append(Outcome(_output_of(result, log_limit), None))
        return outcomes[-1]


def _output_of(result: Any, log_limit: int) -> bytes:
    output = b"" if result is None else encoded(result)
    if len(output) > log_limit:
        raise ValueError(f"the result has {len(output)} bytes, over the server's --log-limit; put it in a file")
    return output


def _failure_from(error: BaseException, is_final: bool) -> Outcome:
    said = traceback.TracebackException(type(error), error, None, compact=True)
    reason = f"{type(error).__name__}: {said}".replace("\0", "")[:1000].encode(errors="replace").decode()
    trace = "".join(traceback.format_exception(error)).encode(errors="replace")
    return Outcome(trace, {"reason": reason, "final": is_final})
