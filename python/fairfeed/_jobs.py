"""Jobs as they are submitted and reported: their options, their JSON, and their status."""

import os
import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict

from ._link import encoded
from ._registry import handler_named_in
from ._values import Seconds, key_text, number

# The server stores a part while everyone else waits. The first is larger, since a submit that fits needs no upload.
_JOBS_IN_THE_FIRST_PART = 2_000
_JOBS_IN_A_LATER_PART = 500
_BYTES_IN_A_PART = 1_000_000

ENDED = ("done", "failed", "cancelled")


class JobOptions(TypedDict, total=False):
    """As the flags of `fairfeed submit`, where `folder` is --chdir. `at` is a datetime, or a timedelta from now.

    In `after` and `after_any`, -N is the job N places earlier in the same `submit_many`.
    """

    user: str | int | uuid.UUID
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
    handler: str
    unique_key: str
    debounce: Seconds
    sequence: str
    backoff: Seconds
    max_backoff: Seconds
    jitter: float


FIELDS = {*JobOptions.__annotations__, "args", "command", "payload"}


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


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "args": lambda words: words if isinstance(words, str) else [os.fspath(word) for word in words],
    "at": lambda at: number(at) + (time.time() if isinstance(at, timedelta) else 0),
    **dict.fromkeys(["user", "unique_key", "sequence"], key_text),
    **dict.fromkeys(["timeout", "grace", "debounce", "backoff", "max_backoff"], number),
    **dict.fromkeys(["folder", "output"], os.fspath),
    **dict.fromkeys(["labels", "need", "env"], dict),
    **dict.fromkeys(["after", "after_any"], list),
}


def fields_of(job: Mapping[str, Any]) -> dict[str, Any]:
    """The job as the API takes it."""
    if not hasattr(job, "items"):
        raise TypeError(f"a job is a mapping, such as `handler.job(...)` gives, not a {type(job).__name__}")
    given = ((name, value) for name, value in job.items() if value is not None)
    return {name: _CONVERTERS[name](value) if name in _CONVERTERS else value for name, value in given}


def with_own_unique_key(job: dict[str, Any]) -> dict[str, Any]:
    """Puts the handler's name before the unique key of its job, so that another handler's job never stands in."""
    if job.get("unique_key") in (None, ""):
        return job
    return {**job, "unique_key": f"{handler_named_in(job['payload'])} {key_text(job['unique_key'])}"}


def with_ids_of_sent(job: Mapping[str, Any], unsent: int, ids: Sequence[int]) -> Mapping[str, Any]:
    """The server reads -N as the job N places earlier in its request, so one in an earlier part needs its id."""

    def resolved(other: Any) -> Any:
        return ids[other + unsent] if isinstance(other, int) and -len(ids) <= other + unsent < 0 else other

    lists = {name: [resolved(other) for other in job[name]] for name in ("after", "after_any") if job.get(name)}
    return {**job, **lists} if lists else job


def in_parts(jobs: Iterable[Mapping[str, Any]], ids: Sequence[int]) -> Iterator[tuple[list[bytes], bool]]:
    """Each with whether it is the last. The caller adds a part's ids to `ids` before it asks for the next."""
    part: list[bytes] = []
    size = 0
    for job in jobs:
        if len(part) == (_JOBS_IN_A_LATER_PART if ids else _JOBS_IN_THE_FIRST_PART) or size > _BYTES_IN_A_PART:
            yield part, False
            part, size = [], 0
        part.append(encoded(fields_of(with_ids_of_sent(job, len(part), ids) if ids else job)))
        size += len(part[-1])
    if part:
        yield part, True


def own_environment() -> dict[str, Any]:
    """It leaves out what is only about this process, and what is not UTF-8. The server drops any fairfeed token."""
    own = re.compile(
        "_|(OLD)?PWD|SHLVL|HOSTNAME|"
        "FAIRFEED_(TOKEN|JOB_ID|USER|ATTEMPT|HANDLER|PROGRAM|TIMEOUT|ARRAY_INDEX|(ENDED|DEVICES|SLURM)_.*)"
    )
    undecoded = re.compile("[\ud800-\udfff]")
    variables = {
        name: value
        for name, value in os.environ.items()
        if not own.fullmatch(name) and not undecoded.search(name + value)
    }
    status = Path("/proc/self/status").read_bytes().split()  # os.umask reads the mask only by changing it
    return {"variables": variables, "umask": int(status[status.index(b"Umask:") + 1], 8)}
