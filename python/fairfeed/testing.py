"""Tests with no server: record what an application submits, and run it in the test's own thread."""

import asyncio
import collections
import contextlib
import itertools
import json
import math
import threading
import time
import urllib.parse
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ._attempt import Job, News, Runner, Stop
from ._jobs import ENDED, FIELDS, JobFailed, Status
from ._link import PATIENCE, Link, QueueError, encoded
from ._queue import Queue
from ._registry import handler_named_in

__all__ = ["Offline", "Submitted", "offline"]

_LOG_LIMIT = 10 << 20


class Submitted(NamedTuple):
    """A job as it was sent, after a trip through JSON. `handler` is spelled as in `Job`."""

    id: int
    handler: str | None
    args: list[Any]
    kwargs: dict[str, Any]
    options: dict[str, Any]


@dataclass
class _Stored:
    id: int
    fields: dict[str, Any]
    user: str
    after: list[int]
    after_any: list[int]
    state: Any = "queued"
    attempt: int = 0
    failures: int = 0
    due: float = -math.inf
    reason: str | None = None
    log: bytes = b""
    result: bytes = b""
    error: BaseException | None = None

    def hear(self, news: News) -> None:
        self.log += news if isinstance(news, bytes) else b""

    def shares(self, name: str, other: "_Stored") -> bool:
        return bool(self.fields.get(name)) and (self.user, self.fields[name]) == (other.user, other.fields.get(name))

    def as_submitted(self) -> Submitted:
        options = dict(self.fields)
        if name := handler_named_in(options.get("payload", "")):
            call = json.loads(options.pop("payload"))
            return Submitted(self.id, name, call.get("args", []), call.get("kwargs", {}), options)
        return Submitted(self.id, None, [], {}, options)


class Offline:
    """The jobs of a queue inside `offline`."""

    def __init__(self, queue: Queue) -> None:
        self._runner = Runner(queue._dispatch, [*queue._hooks, self._keeping_errors])
        self._handlers = queue._handlers
        self._lock = threading.RLock()
        self._ids = itertools.count(1)
        self._jobs: dict[int, _Stored] = {}
        self._queued: dict[int, _Stored] = {}

    @property
    def submitted(self) -> list[Submitted]:
        """Every job so far, in order, whether or not it has run."""
        with self._lock:
            return [job.as_submitted() for job in self._jobs.values()]

    def run(self, *, early: bool = False) -> None:
        """Runs the handlers' jobs, and those that they submit. Raises JobFailed when one has failed for good.

        With `early`, the jobs that are now waiting for a time run too.
        """
        for waiting in list(self._queued.values()) if early else ():
            waiting.due = -math.inf
        while job := self._run_one():
            if job.state == "failed":
                raise JobFailed(Status(job.id, job.state, job.attempt, job.reason)) from job.error

    def _add(self, jobs: list[dict[str, Any]], default_user: str, staged: list[_Stored]) -> list[int]:
        """Checks the jobs, appends the new ones to `staged`, and gives the ids of all."""
        ids: list[int] = []
        for index, fields in enumerate(jobs):
            if unknown := sorted(fields.keys() - FIELDS):
                raise QueueError(f'"{unknown[0]}" is not an option of a job', 400, index)
            self._handlers.check_arguments(fields.get("payload", ""))
            job = _Stored(0, fields, fields.get("user") or default_user, [], [])
            if same := self._stand_in_for(job, itertools.chain(self._jobs.values(), staged)):
                ids.append(same.id)
                continue
            job.id = next(self._ids)
            job.due = max(fields.get("at", -math.inf), time.time() + fields["debounce"] if "debounce" in fields else 0)
            for name, earlier in (("after", job.after), ("after_any", job.after_any)):
                for other in fields.get(name, ()):
                    if other not in self._jobs and not -len(ids) <= other < 0 and all(j.id != other for j in staged):
                        raise QueueError(f"it comes after job {other}, and there is no such job", 400, index)
                    earlier.append(ids[other] if other < 0 else other)
                for batch in fields.get(f"{name}_batch", ()):
                    everyone = itertools.chain(self._jobs.values(), staged)
                    earlier += (j.id for j in everyone if j.fields.get("batch") == batch)
            staged.append(job)
            ids.append(job.id)
        return ids

    @staticmethod
    def _stand_in_for(job: _Stored, others: Iterator[_Stored]) -> _Stored | None:
        is_unique = "unique_key" in job.fields and not job.fields.get("debounce")
        earlier = list(others) if is_unique or "key" in job.fields else []
        same_key = (other for other in earlier if job.shares("key", other))
        rivals = (each for each in earlier if is_unique and each.state not in ENDED and job.shares("unique_key", each))
        return next(itertools.chain(same_key, rivals), None)

    def _admit(self, staged: list[_Stored]) -> None:
        for job in staged:
            for old in list(self._queued.values()) if job.fields.get("debounce") else ():
                if job.shares("unique_key", old):
                    self._end(old, "cancelled", f"job {job.id}, which has the same unique key, stands in for it")
            self._jobs[job.id] = self._queued[job.id] = job

    def _is_doomed(self, job: _Stored) -> bool:
        return any(self._jobs[other].state in ("failed", "cancelled") for other in job.after)

    def _is_held(self, job: _Stored) -> bool:
        ahead = (other for other in self._jobs.values() if other.id < job.id and job.shares("sequence", other))
        awaited = [*(self._jobs[id] for id in job.after + job.after_any), *(ahead if "sequence" in job.fields else ())]
        return job.due > time.time() or any(other.state not in ENDED for other in awaited)

    def _end(self, job: _Stored, state: str, reason: str | None) -> None:
        job.state, job.reason = state, reason
        self._queued.pop(job.id, None)

    def _run_one(self) -> _Stored | None:
        with self._lock:
            for job in self._queued.values():
                if self._is_doomed(job):
                    self._end(job, "failed", "a job that it comes after did not succeed")
                    return job
                if "payload" in job.fields and not self._is_held(job):
                    self._end(job, "running", None)
                    break
            else:
                return None
        while job.state == "running":
            self._attempt(job)
        return job

    def _attempt(self, job: _Stored) -> None:
        job.attempt, job.log = job.attempt + 1, b""
        lease = {"labels": {}, **job.fields, "id": job.id, "attempt": job.attempt, "user": job.user, "devices": {}}
        failure, output, _ = self._runner.run(lease, _LOG_LIMIT, Stop(), job.hear)
        if job.error is not None and not isinstance(job.error, (Exception, SystemExit, asyncio.CancelledError)):
            self._end(job, "failed", repr(job.error))
            raise job.error  # Ctrl-C, or a test framework's way to fail or skip
        if failure is None:
            job.result = output
            self._end(job, "done", None)
            return
        job.log += output
        job.failures += failure.get("ending") != "interrupted"
        if failure.get("final") or job.failures > job.fields.get("retries", 0):
            self._end(job, "failed", failure.get("reason"))
        elif failure.get("retry_after"):
            with self._lock:
                job.state, job.reason, job.due = "queued", failure["reason"], time.time() + failure["retry_after"]
                self._queued[job.id] = job

    @contextlib.contextmanager
    def _keeping_errors(self, job: Job) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._jobs[job.id].error = error
            raise


class _Routes(Link):
    """Answers the requests that a `Queue` makes, in place of a server."""

    is_offline = True

    def __init__(self, jobs: Offline, is_inline: bool) -> None:
        super().__init__("offline", None, None, None)
        self._offline = jobs
        self._is_inline = is_inline
        self._uploads: dict[int | None, list[_Stored]] = collections.defaultdict(list)
        self._upload_ids = itertools.count(1)

    def send(
        self, method: str, path: str, body: bytes | None = None, *, must_know: bool = False, patience: float = PATIENCE
    ) -> bytes:
        path, _, query = path.partition("?")
        request, parameters = json.loads(body or "{}"), dict(urllib.parse.parse_qsl(query))
        match [method, *path.split("/")[2:]]:
            case ["POST", "uploads"]:
                return encoded({"upload": next(self._upload_ids)})
            case ["POST", "jobs"]:
                staged = [] if request["upload"] is None else self._uploads[request["upload"]]
                with self._offline._lock:
                    ids = self._offline._add(request["jobs"], parameters.get("default_user", "test"), staged)
                    if request["upload"] is None:
                        self._offline._admit(staged)
                self._run_inline()
                return encoded({"ids": ids})
            case ["POST", "uploads", upload, "commit"]:
                with self._offline._lock:
                    self._offline._admit(self._uploads.pop(int(upload)))
                self._run_inline()
                return encoded({"admitted": True})
            case ["DELETE", "uploads", upload]:
                self._uploads.pop(int(upload), None)
                return b"{}"
            case ["GET", "jobs", id]:
                return encoded(self._shown(self._job(id)))
            case ["GET", "jobs"] if "batch" in parameters and parameters.keys() <= {"batch", "after", "limit"}:
                batch = (job for job in self._offline._jobs.values() if job.fields.get("batch") == parameters["batch"])
                return encoded({"jobs": list(map(self._shown, batch)), "next": None})
            case ["GET", "jobs", id, "result"]:
                return self._job(id).result
            case ["GET", "jobs", id, "log"]:
                return (self._job(id).log or self._job(id).result)[int(parameters["offset"]):]
            case ["GET", "jobs", id, "why"]:
                return encoded({"text": f"Job {id} is {self._state(self._job(id))}, and the queue is offline."})
            case ["POST", "wait"]:
                job = self._job(request["ids"][0])
                while job.state not in ENDED:
                    if not self._offline._run_one():
                        raise QueueError(f"job {job.id} is {self._state(job)}, and cannot end while offline", 409)
                return b"{}"
            case ["POST", "cancel"]:
                with self._offline._lock:
                    job = self._job(request["ids"][0])
                    if is_queued := job.state == "queued":
                        self._offline._end(job, "cancelled", None)
                return encoded({"changed": int(is_queued)})
        raise QueueError(f"a queue that is offline does not answer {method} {path}", 404)

    def lease(self, offer: dict[str, Any], patience: float) -> Any:
        raise QueueError("a queue that is offline has no workers; call run() on what offline() gave", 404)

    def _job(self, id: int | str) -> _Stored:
        if int(id) not in self._offline._jobs:
            raise QueueError(f"there is no job {id}", 404)
        return self._offline._jobs[int(id)]

    def _shown(self, job: _Stored) -> dict[str, Any]:
        state = {"state": self._state(job), "attempt": job.attempt, "reason": job.reason}
        return {**job.fields, **state, "id": job.id, "user": job.user}

    def _state(self, job: _Stored) -> str:
        return "held" if job.state == "queued" and self._offline._is_held(job) else str(job.state)

    # A job that a handler submits runs after that handler, so that its failure is not taken for the handler's.
    def _run_inline(self) -> None:
        if self._is_inline and all(job.state != "running" for job in reversed(self._offline._jobs.values())):
            self._offline.run()


@contextlib.contextmanager
def offline(queue: Queue, *, inline: bool = False) -> Iterator[Offline]:
    """Within the block, the queue reaches no server. Its jobs run on `run`, `wait` and `result`.

    With `inline`, each submit also calls `run`.
    """
    if not isinstance(queue, Queue):
        raise TypeError(f"offline takes a Queue, not a {type(queue).__name__}; in Django, give the backend's .queue")
    jobs, link = Offline(queue), queue._link
    queue._link = _Routes(jobs, inline)
    try:
        yield jobs
    finally:
        queue._link = link
