"""The client of a shared queue, and functions that run on its workers."""

import contextlib
import copy
import functools
import inspect
import json
import math
import os
import secrets
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from . import _sql
from ._attempt import GiveUp, Hook, Job, Runner, current_job, current_user
from ._jobs import ENDED, JobFailed, JobOptions, Status, in_parts, own_environment, with_own_unique_key
from ._link import PATIENCE, Link, QueueError, encoded
from ._operations import Operations
from ._registry import Registered, Registry
from ._seat import InThread
from ._values import Seconds, number, whole
from ._worker import Offer, Worker

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._async import AsyncQueue

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Hook = TypeVar("_Hook", bound=Hook | Callable[[Job], Iterator[Any]])

_FAN_IN = "fan_in"  # the label by which a job knows the batch that it came after
_FAN_IN_JOBS = "fan_in_jobs"  # and the one by which it knows how many jobs that had

queues_with_handlers: "weakref.WeakSet[Queue]" = weakref.WeakSet()


class Queue(Operations):
    """A running `fairfeed serve`, by its folder or by a `server`'s URL, or several with commas.

    What is not given comes from FAIRFEED_SERVER, FAIRFEED_QUEUE, FAIRFEED_TOKEN or FAIRFEED_TOKEN_FILE, and
    FAIRFEED_CACERT, as for the commands. It connects when first used, any thread may use it, and any call may raise
    QueueError.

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
        self._connection: Any = None

    @property
    def aio(self) -> "AsyncQueue":
        """The same calls, to be awaited: `await queue.aio.result(id)`."""
        from ._async import AsyncQueue
        return AsyncQueue(self)

    def using(self, connection: Any) -> "Queue":
        """The same queue, whose jobs are stored in that connection's transaction, and so only if it commits.

        It is psycopg's or Django's connection, or SQLAlchemy's connection or session, to the queue's database.
        """
        if connection is None:
            raise TypeError("give a connection or a session, not None")
        other = copy.copy(self)
        other._connection = connection
        return other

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
        if self._uses_sql():
            return _sql.submit(self._connection, jobs, current_user())
        ids: list[int] = []
        upload = None
        environment, query = b"", {}
        if (user := current_user()) is not None:
            query["default_user"] = user
        if self._carries_environment:
            environment = b'"environment":%b,' % encoded(own_environment())
            jobs = (job if job.get("payload") is not None else {"folder": os.getcwd(), **job} for job in jobs)
        try:
            for part, is_last in in_parts(jobs, ids):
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

    def fan_in(
        self, jobs: Iterable[Mapping[str, Any]], then: Mapping[str, Any], *, despite_failures: bool = False
    ) -> int:
        """Stores the jobs as a new batch, and `then` to run after them all. Returns the id of `then`.

        Its handler gets what they returned from `results()`. It fails if any of them does, unless `despite_failures`.
        """
        return self.submit_many(self._fanned_in(jobs, then, despite_failures))[-1]

    def results(self, batch: str | None = None) -> list[Any]:
        """What the jobs of a batch that has ended returned, in order, with a JobFailed for each that did not succeed.

        In the last job of a `fan_in`, the batch is by default the one that it came after.
        """
        if batch is None and _FAN_IN not in current_job().labels:
            raise ValueError("this job is not the last of a fan_in, so name a batch")
        found = []
        for job in self._each_job(None, {"batch": batch or current_job().labels[_FAN_IN]}):
            status = Status(job["id"], job["state"], job["attempt"], job["reason"])
            if status.state not in ENDED:
                raise ValueError(f"job {status.id} of that batch is still {status.state}")
            found.append(self._result_of(status) if status.state == "done" else JobFailed(status))
        if batch is None and (missing := int(current_job().labels[_FAN_IN_JOBS]) - len(found)):
            raise GiveUp(f"{missing} of the jobs that it came after have been deleted, with their results")
        return found

    def status(self, id: int) -> Status:
        return self._status(id, math.inf)

    def why(self, id: int) -> str:
        """In plain words, what holds the job, and when it should start."""
        return str(self._link.get(f"/v1/jobs/{whole(id)}/why")["text"])

    def wait(self, id: int, timeout: Seconds | None = None) -> Status:
        """Waits until the job has ended, through restarts of a server that was there. Raises TimeoutError."""
        deadline = time.monotonic() + (math.inf if timeout is None else number(timeout))
        status = self._status(id, deadline)
        while status.state not in ENDED:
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
        return self._result_of(self.wait(id, timeout))

    def log(self, id: int, attempt: int | None = None) -> str:
        """What the latest attempt, or that one, printed. Of a handler it is its lines and traceback, or its result."""
        log, which = b"", "" if attempt is None else f"&attempt={whole(attempt)}"
        while part := self._link.send("GET", f"/v1/jobs/{whole(id)}/log?offset={len(log)}{which}"):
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
        handlers: Sequence[str] | None = None,
    ) -> None:
        """Runs jobs with payloads, through `handle`, or with none the decorated handlers, until `stop` is set.

        It gets only the jobs of the decorated handlers, or of those that match `handlers`, such as ["mail.*"].
        `handle` gets every payload, or those whose handlers are listed.

        A job is done if its handler returns, and has failed if that raises. It sends heartbeats, and outlasts a
        restart of the server. On Ctrl-C or SIGTERM it finishes the jobs in hand and returns; on a second it
        gives them back, and raises KeyboardInterrupt. It raises RuntimeError if every thread is stuck in a job that
        the queue has given up on.
        """
        if handle is None and not self._handlers:
            raise ValueError("there is nothing to run jobs with; decorate a function with @queue.handler")
        if whole(threads) < 1:
            raise ValueError("threads must be greater than 0")
        if isinstance(handlers, str):
            raise TypeError("handlers is a list of names")
        listed = None if handlers is None else list(handlers)
        offer = Offer(has or {}, number(lease), lambda: listed)
        if handle is None:
            offer = offer._replace(handlers=self._handlers.lister(listed))
        seats = [InThread(self._runner(handle)) for _ in range(threads)]
        Worker(self._link, seats, offer, stop or threading.Event()).run()

    def _runner(self, handle: Callable[[Job], Any] | None) -> Runner:
        return Runner(handle or self._dispatch, self._hooks)

    def _uses_sql(self) -> bool:
        return self._connection is not None and not self._link.is_offline

    @staticmethod
    def _fanned_in(
        jobs: Iterable[Mapping[str, Any]], then: Mapping[str, Any], despite_failures: bool
    ) -> Iterator[Mapping[str, Any]]:
        batch, last = f"fan-in-{secrets.token_hex(12)}", dict[str, Any]()
        count = 0
        for count, job in enumerate(jobs, 1):
            # A job that some earlier one stood in for would not be in the batch.
            if taken := next((name for name in ("batch", "key", "unique_key") if job.get(name)), None):
                raise ValueError(f"the jobs of a fan_in make a batch of their own, so none may have a {taken}")
            last = last or {"user": job.get("user"), "after_any_batch" if despite_failures else "after_batch": [batch]}
            yield {**job, "batch": batch}
        then = {name: value for name, value in then.items() if value is not None}
        lists = {name: [*last[name], *then[name]] for name in last.keys() & then.keys() - {"user"}}
        yield {**last, **then, **lists, "labels": {**then.get("labels", {}), _FAN_IN: batch, _FAN_IN_JOBS: str(count)}}

    def _result_of(self, status: Status) -> Any:
        if status.state != "done":
            raise JobFailed(status)
        try:
            return json.loads(self._link.send("GET", f"/v1/jobs/{status.id}/result") or "null")
        except ValueError:
            raise ValueError(f"the output of job {status.id} is not a handler's result, or was cut short") from None

    def _status(self, id: int, deadline: float) -> Status:
        patience = min(max(deadline - time.monotonic(), 1), PATIENCE)
        job = json.loads(self._link.send("GET", f"/v1/jobs/{whole(id)}", patience=patience))
        return Status(job["id"], job["state"], job["attempt"], job["reason"])

    def _dispatch(self, job: Job) -> Any:
        return self._handlers.call(job.payload, job._handler)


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

    async def asubmit(self, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> int:
        """`submit`, to be awaited."""
        return (await self._queue.aio.submit_many([self.job(*args, **kwargs)]))[0]

    def job(self, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> dict[str, Any]:
        """The same job, not yet stored: for `Queue.submit_many`, `fan_in` or `schedule`."""
        return with_own_unique_key({**self._options, "payload": self._registered.payload(args, kwargs)})

    def options(self, **options: "Unpack[JobOptions]") -> "Handler[_Arguments, _Result]":
        """The same function, with these for its jobs: `resize.options(user="ann").submit(path)`."""
        return Handler(self._queue, self._registered, {**self._options, **options})

    def using(self, connection: Any) -> "Handler[_Arguments, _Result]":
        """The same function, whose jobs are stored in that connection's transaction; see `Queue.using`."""
        return Handler(self._queue.using(connection), self._registered, self._options)
