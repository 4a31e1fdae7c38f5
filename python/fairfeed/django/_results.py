"""Describes a job as Django's TaskResult."""

import json
import re
from datetime import datetime, timezone
from typing import Any

from django.conf import settings
from django.tasks import Task, TaskResult, TaskResultStatus
from django.tasks.base import TaskError

from .._queue import Queue

_STATUSES = {"held": "READY", "queued": "READY", "running": "RUNNING", "done": "SUCCESSFUL"}


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, timezone.utc if settings.USE_TZ else None)


def new_result(task: Task, id: int, args: Any, kwargs: Any, **known: Any) -> TaskResult:
    times = dict.fromkeys(["enqueued_at", "started_at", "finished_at", "last_attempted_at"])
    unknown = {"status": TaskResultStatus.READY, "errors": [], "worker_ids": [], **times}
    return TaskResult(task=task, id=str(id), args=args, kwargs=kwargs, backend=task.backend, **unknown | known)


def amend(result: TaskResult, **values: Any) -> None:
    """A TaskResult is frozen, but for its backend."""
    for name, value in values.items():
        object.__setattr__(result, name, value)


def _error_in(log: str, reason: str) -> TaskError:
    """A traceback names its exception with the module. An attempt that crashed or timed out has none."""
    paths = re.findall(rf"^(?: *\| )?((?:\w+\.)*{re.escape(reason.partition(':')[0])})(?::|$)", log, re.MULTILINE)
    path, trace = (paths[-1], log) if paths else ("RuntimeError", reason)
    return TaskError(exception_class_path=path if "." in path else f"builtins.{path}", traceback=trace)


def result_of(queue: Queue, task: Task, job: dict[str, Any]) -> TaskResult:
    call, attempts = json.loads(job["payload"]), job.get("attempts", [])
    failures = [each for each in attempts if each["exit_code"] != 0 and each["ending"] != "interrupted"]
    errors = [_error_in(queue.log(job["id"], each["number"]), each["reason"]) for each in failures]
    status = TaskResultStatus[_STATUSES.get(job["state"], "FAILED")]
    if status == TaskResultStatus.FAILED and not errors:
        errors = [_error_in(queue.log(job["id"]), job["reason"] or "it was cancelled")]
    result = new_result(
        task, job["id"], call.get("args", []), call.get("kwargs", {}), status=status, errors=errors,
        enqueued_at=moment(job.get("submitted")),
        started_at=moment(attempts[0]["started"] if attempts else job.get("started")),
        last_attempted_at=moment(job.get("started")),
        finished_at=moment(job.get("ended")),
        worker_ids=["unknown"] * job["attempt"],  # the queue keeps no record of who ran an attempt
    )
    if status == TaskResultStatus.SUCCESSFUL:
        amend(result, _return_value=queue.result(job["id"]))
    return result
