"""The client of a shared queue, and functions that run on its workers."""

import contextlib
import functools
import inspect
import json
import math
import os
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, ParamSpec, TypedDict, TypeVar, overload

from ._attempt import Hook, InThread, Job, current_job
from ._link import PATIENCE, Link, QueueError, encoded
from ._registry import Registered, Registry
from ._values import Seconds, key_text, number, whole
from ._worker import Worker

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Hook = TypeVar("_Hook", bound=Hook | Callable[[Job], Iterator[Any]])

_JOBS_IN_A_PART = 2_000
_BYTES_IN_A_PART = 1_000_000

queues_with_handlers: "weakref.WeakSet[Queue]" = weakref.WeakSet()


class JobOptions(TypedDict, total=False):
    """As the flags of `fairfeed submit`, where `folder` is --chdir. `at` is a datetime, or a timedelta from now.

    In `after` and `after_any`, -N is the job N places earlier in the same `submit_many`.
    """

    user: str | int
    key: str
    batch: str
    priority: int
    retries: int
    timeout: Seconds
    grace: Seconds
    preemptible: bool
    requeue_on: int
    labels: Mapping[str, str]
    need: Mapping[str, float | str]
    at: datetime | timedelta
    after: Sequence[int]
    after_any: Sequence[int]
    after_batch: Sequence[str]
    after_any_batch: Sequence[str]
    max_running: int
    env: Mapping[str, str]
    output: str | os.PathLike[str]
    on_end: str
    folder: str | os.PathLike[str]


class Status(NamedTuple):
    """`reason` says how the last attempt ended."""

    id: int
    state: Literal["held", "queued", "running", "done", "failed", "cancelled"]
    attempts: int
    reason: str | None


class JobFailed(Exception):
    """A job whose result was asked for has failed or was cancelled."""

    def __init__(self, status: Status) -> None:
        super().__init__(status)
        self.status = status

    def __str__(self) -> str:
        return f"job {self.status.id} is {self.status.state}: {self.status.reason}"


def _job_json(job: Mapping[str, Any]) -> bytes:
    converters: dict[str, Callable[[Any], Any]] = {
        "args": lambda words: words if isinstance(words, str) else [os.fspath(word) for word in words],
        "user": key_text,
        "timeout": number,
        "grace": number,
        "at": lambda at: number(at) + (time.time() if isinstance(at, timedelta) else 0),
        "folder": os.fspath,
        "labels": dict,
        "need": dict,
        "after": list,
        "after_any": list,
        "env": dict,
        "output": os.fspath,
    }
    given = {name: value for name, value in job.items() if value is not None}
    return encoded({name: converters[name](value) if name in converters else value for name, value in given.items()})


def _with_ids_of_sent(job: Mapping[str, Any], unsent: int, ids: Sequence[int]) -> Mapping[str, Any]:
    """The server reads -N as the job N places earlier in its request, so one in an earlier part needs its id."""

    def resolved(other: Any) -> Any:
        return ids[other + unsent] if isinstance(other, int) and -len(ids) <= other + unsent < 0 else other

    lists = {name: [resolved(other) for other in job[name]] for name in ("after", "after_any") if job.get(name)}
    return {**job, **lists} if lists else job


def _in_parts(jobs: Iterable[Mapping[str, Any]], ids: Sequence[int]) -> Iterator[tuple[list[bytes], bool]]:
    """Each with whether it is the last. The caller adds a part's ids to `ids` before it asks for the next."""
    part: list[bytes] = []
    size = 0
    for job in jobs:
        if len(part) == _JOBS_IN_A_PART or size > _BYTES_IN_A_PART:
            yield part, False
            part, size = [], 0
        part.append(_job_json(_with_ids_of_sent(job, len(part), ids) if ids else job))
        size += len(part[-1])
    if part:
        yield part, True


def _own_environment() -> dict[str, Any]:
    """It leaves out what is only about this process, and what is not UTF-8. The server drops any fairfeed token."""
    own = re.compile(r"_|(OLD)?PWD|SHLVL|HOSTNAME|FAIRFEED_(TOKEN|ARRAY_INDEX|(ENDED|DEVICES|SLURM)_.*)")
    undecoded = re.compile("[\ud800-\udfff]")
    variables = {
        name: value
        for name, value in os.environ.items()
        if not own.fullmatch(name) and not undecoded.search(name + value)
    }
    status = Path("/proc/self/status").read_bytes().split()  # os.umask reads the mask only by changing it
    return {"variables": variables, "umask": int(status[status.index(b"Umask:") + 1], 8)}


class Queue:
    """A running `fairfeed serve`, by its folder or by a `server`'s URL, or several with commas.

    What is not given comes from FAIRFEED_SERVER, FAIRFEED_QUEUE, FAIRFEED_TOKEN and FAIRFEED_CACERT, as for the
    commands. It connects when first used, any thread may use it, and any call may raise QueueError.

    With `carry_environment`, commands get this process's variables, umask and folder, as under `fairfeed submit`.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        server: str | None = None,
        token: str | None = None,
        cacert: str | None = None,
        carry_environment: bool = False,
    ) -> None:
        self._carries_environment = carry_environment
        self._link = Link(folder, server, token, cacert)
        self._handlers = Registry()
        self._hooks: list[Hook] = []

    def submit(
        self,
        args: Sequence[str | os.PathLike[str]] | None = None,
        *,
        command: str | None = None,
        payload: str | None = None,
        **options: "Unpack[JobOptions]",
    ) -> int:
        """Stores a program's `args`, a `command` for sh or a `payload`, and returns the job's id."""
        return self.submit_many([{"args": args, "command": command, "payload": payload, **options}])[0]

    def submit_many(self, jobs: Iterable[Mapping[str, Any]]) -> list[int]:
        """Stores all the jobs or none. Each is a mapping of the arguments of `submit`."""
        ids: list[int] = []
        upload = None
        environment, query = b"", {}
        with contextlib.suppress(LookupError):
            query["default_user"] = current_job().user
        if self._carries_environment:
            environment = b'"environment":%b,' % encoded(_own_environment())
            jobs = (job if job.get("payload") is not None else {"folder": os.getcwd(), **job} for job in jobs)
        try:
            for part, is_last in _in_parts(jobs, ids):
                if upload is None and not is_last:
                    upload = self._link.post_once("/v1/uploads", b"{}")["upload"]
                body = b'{"upload":%b,%b"jobs":[%b]}' % (encoded(upload), environment, b",".join(part))
                ids += self._link.post_once("/v1/jobs", body, **query)["ids"]
        except BaseException as error:
            if isinstance(error, QueueError) and error.index is not None:
                error.index += len(ids)
            with contextlib.suppress(QueueError):  # the server discards it in time
                if upload is not None:
                    self._link.send("DELETE", f"/v1/uploads/{upload}", patience=3)
            raise
        while upload is not None and not self._link.post_once(f"/v1/uploads/{upload}/commit", b"{}")["admitted"]:
            continue
        return ids

    def status(self, id: int) -> Status:
        return self._status(id, math.inf)

    def why(self, id: int) -> str:
        """In plain words, what holds the job, and when it should start."""
        return str(self._link.get(f"/v1/jobs/{whole(id)}/why")["text"])

    def wait(self, id: int, timeout: Seconds | None = None) -> Status:
        """Waits until the job has ended, through restarts of a server that was there. Raises TimeoutError."""
        deadline = time.monotonic() + (math.inf if timeout is None else number(timeout))
        status = self._status(id, deadline)
        while status.state not in ("done", "failed", "cancelled"):
            left = deadline - time.monotonic()
            if left <= 0:
                raise TimeoutError(f"job {id} is still {status.state}")
            try:
                self._link.post("/v1/wait", {"ids": [status.id], "wait": min(left, 5)}, patience=min(left, 5) + 2)
                status = self._status(id, deadline)
            except QueueError as error:
                if error.is_refusal:
                    raise
                time.sleep(min(left, 0.25))
        return status

    def result(self, id: int, timeout: Seconds | None = None) -> Any:
        """Waits, and gives what the job's handler returned. Raises JobFailed unless it succeeded."""
        status = self.wait(id, timeout)
        if status.state != "done":
            raise JobFailed(status)
        try:
            return json.loads(self.log(id) or "null")
        except ValueError:
            raise ValueError(f"the log of job {id} is not a handler's result, or was cut short") from None

    def log(self, id: int) -> str:
        """What its latest attempt printed; of a handler, its result in JSON or its traceback."""
        log = b""
        while part := self._link.send("GET", f"/v1/jobs/{whole(id)}/log?offset={len(log)}"):
            log += part
        return log.decode(errors="replace")

    def cancel(self, id: int) -> bool:
        """False if it had ended."""
        return bool(self._link.post("/v1/cancel", {"ids": [whole(id)]})["changed"])

    @overload
    def handler(self, function: Callable[_Arguments, _Result], /) -> "Handler[_Arguments, _Result]":
        ...

    @overload
    def handler(
        self, /, *, name: str | None = None, **options: "Unpack[JobOptions]"
    ) -> Callable[[Callable[_Arguments, _Result]], "Handler[_Arguments, _Result]"]:
        ...

    def handler(self, function: Any = None, /, *, name: str | None = None, **options: Any) -> Any:
        """Decorates a function, so that it can be submitted and `work` runs it. Its jobs get `options`.

        Jobs find it by `name`, or by default by the function's own name and its module.
        """
        if function is None:
            return functools.partial(self.handler, name=name, **options)
        queues_with_handlers.add(self)
        return Handler(self, self._handlers.add(function, name), options)

    def around(self, hook: _Hook, /) -> _Hook:
        """Decorates a generator function that takes a `Job`, and yields once while the job runs.

        It may instead be a function that gives a context manager. The hook that was added first is the outermost.
        """
        function: Any = hook
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(inspect.unwrap(function)):
            raise TypeError("a hook cannot be async; an ordinary one also surrounds an async handler")
        self._hooks.append(contextlib.contextmanager(function) if inspect.isgeneratorfunction(function) else function)
        return hook

    def work(
        self,
        handle: Callable[[Job], Any] | None = None,
        *,
        threads: int = 1,
        has: Mapping[str, float | str] | None = None,
        lease: Seconds = 30,
        stop: threading.Event | None = None,
    ) -> None:
        """Runs jobs with payloads, through `handle`, or with none the decorated handlers, until `stop` is set.

        A job is done if its handler returns, and has failed if that raises. It sends heartbeats, and outlasts a
        restart of the server. On Ctrl-C or SIGTERM it finishes the jobs in hand and returns; on a second it
        gives them back, and raises KeyboardInterrupt. It raises RuntimeError if every thread is stuck in a job that
        the queue has given up on.
        """
        if handle is None and not self._handlers:
            raise ValueError("there is nothing to run jobs with; decorate a function with @queue.handler")
        if whole(threads) < 1:
            raise ValueError("threads must be greater than 0")
        Worker(self._link, [self._seat(handle)] * threads, has or {}, number(lease), stop or threading.Event()).run()

    def _seat(self, handle: Callable[[Job], Any] | None) -> InThread:
        return InThread(handle or self._dispatch, self._hooks)

    def _status(self, id: int, deadline: float) -> Status:
        patience = min(max(deadline - time.monotonic(), 1), PATIENCE)
        job = json.loads(self._link.send("GET", f"/v1/jobs/{whole(id)}", patience=patience))
        return Status(job["id"], job["state"], job["attempt"], job["reason"])

    def _dispatch(self, job: Job) -> Any:
        return self._handlers.call(job.payload)


class Handler(Generic[_Arguments, _Result]):
    """A function that `Queue.handler` has decorated. Calling it runs it here, as before."""

    def __init__(self, queue: Queue, registered: Registered, options: Mapping[str, Any]) -> None:
        functools.update_wrapper(self, registered.function)
        self._queue = queue
        self._registered = registered
        self._function: Callable[_Arguments, _Result] = registered.function
        self._options = options

    def __call__(self, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        return self._function(*args, **kwargs)

    def __reduce__(self) -> str:
        return self._function.__qualname__  # as a function is pickled

    def submit(self, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> int:
        """Stores a job that calls it, and returns the job's id. The arguments travel as JSON."""
        return self._queue.submit_many([self.job(*args, **kwargs)])[0]

    def job(self, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> dict[str, Any]:
        """The same job, not yet stored: for `Queue.submit_many`."""
        return {**self._options, "payload": self._registered.payload(args, kwargs)}

    def options(self, **options: "Unpack[JobOptions]") -> "Handler[_Arguments, _Result]":
        """The same function, with these for its jobs: `resize.options(user="ann").submit(path)`."""
        return Handler(self._queue, self._registered, {**self._options, **options})
