"""Stores Django's tasks as jobs, and makes each task a handler."""

import contextlib
import functools
import inspect
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from asgiref.sync import async_to_sync, sync_to_async
from django.core.exceptions import ImproperlyConfigured
from django.db import close_old_connections, connections, reset_queries
from django.tasks import DEFAULT_TASK_QUEUE_NAME, Task, TaskContext, TaskResult, TaskResultStatus
from django.tasks.backends.base import BaseTaskBackend
from django.tasks.base import TaskError
from django.tasks.exceptions import TaskResultDoesNotExist
from django.tasks.signals import task_enqueued, task_finished, task_started
from django.utils.connection import ConnectionProxy
from django.utils.json import normalize_json
from django.utils.module_loading import autodiscover_modules, import_string

from .._attempt import Retry, current_job
from .._jobs import JobOptions, with_own_unique_key
from .._link import QueueError, encoded
from .._queue import Queue
from .._registry import handler_named_in
from ._results import amend, moment, new_result, result_of

_Function = TypeVar("_Function", bound=Callable[..., Any])

_ADDRESS = ("folder", "server", "token", "cacert")


def job_options(**options: Any) -> Callable[[_Function], _Function]:
    """Gives a task's jobs these `JobOptions`. Put it below @task. A value may be a function of the task's arguments."""
    if unknown := options.keys() - JobOptions.__annotations__.keys():
        raise TypeError(f"{min(unknown)!r} is not an option of a job")

    def decorate(function: _Function) -> _Function:
        if isinstance(function, Task):
            raise TypeError("put @job_options below @task")
        function.__dict__["fairfeed_options"] = options
        return function

    return decorate


def _handler_name(task: Task, queue_name: str) -> str:
    """A worker chooses its jobs by their handlers, so a task has one for each queue_name."""
    return str(task.module_path if queue_name == DEFAULT_TASK_QUEUE_NAME else f"{queue_name}:{task.module_path}")


def _tidy_connections() -> None:
    reset_queries()
    close_old_connections()


class _Shared:
    """What the instances of one backend share. Django makes an instance for each thread."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self.tasks: dict[str, tuple[Task, str]] = {}  # each with its queue_name, by handler
        self.is_a_worker = False

    def add(self, task: Task, queue_name: str) -> None:
        name = _handler_name(task, queue_name)
        known, self.tasks[name] = self.tasks.get(name), (task, queue_name)
        if known is None:
            run = self._start_async if inspect.iscoroutinefunction(task.func) else self._run
            self.queue.handler(name=name)(lambda *args, **kwargs: run(name, args, kwargs))

    def _run(self, name: str, args: Any, kwargs: Any) -> Any:
        with contextlib.ExitStack() as stack:
            if self.is_a_worker:  # as around a request; a test's connection is inside its transaction
                _tidy_connections()
                stack.callback(_tidy_connections)
            result, call = stack.enter_context(self._attempt(name, args, kwargs))
            amend(result, _return_value=normalize_json(call()))
        return result._return_value

    def _start_async(self, name: str, args: Any, kwargs: Any) -> Any:
        if self.queue._link.is_offline:  # so that its queries use the test's connection, and see the test's data
            return async_to_sync(self._run_async)(name, args, kwargs)
        return self._run_async(name, args, kwargs)

    async def _run_async(self, name: str, args: Any, kwargs: Any) -> Any:
        async with contextlib.AsyncExitStack() as stack:
            if self.is_a_worker:  # in the thread that makes an async task's queries
                await sync_to_async(_tidy_connections)()
                stack.push_async_callback(sync_to_async(_tidy_connections))
            # The receivers of the signals may make queries too.
            attempt = self._attempt(name, args, kwargs)
            result, call = await sync_to_async(attempt.__enter__)()
            stack.push_async_exit(sync_to_async(attempt.__exit__))
            amend(result, _return_value=normalize_json(await call()))
        return result._return_value

    @contextlib.contextmanager
    def _attempt(self, name: str, args: Any, kwargs: Any) -> Iterator[tuple[TaskResult, Callable[[], Any]]]:
        (task, _), job, now = self.tasks[name], current_job(), moment(time.time())
        result = new_result(
            task, job.id, args, kwargs, status=TaskResultStatus.RUNNING, started_at=now, last_attempted_at=now,
            worker_ids=["unknown"] * job.attempt,
        )
        context = [TaskContext(task_result=result)] if task.takes_context else []
        task_started.send(Backend, task_result=result)
        try:
            yield result, functools.partial(task.func, *context, *args, **kwargs)
        except Retry:
            raise
        except BaseException as error:
            path, trace = f"{type(error).__module__}.{type(error).__qualname__}", traceback.format_exc()
            result.errors.append(TaskError(exception_class_path=path, traceback=trace))
            amend(result, status=TaskResultStatus.FAILED, finished_at=moment(time.time()))
            task_finished.send(Backend, task_result=result)
            raise
        amend(result, status=TaskResultStatus.SUCCESSFUL, finished_at=moment(time.time()))
        task_finished.send(Backend, task_result=result)


_shared: dict[tuple[Any, ...], _Shared] = {}
_sharing = threading.Lock()


class Backend(BaseTaskBackend):
    """Its OPTIONS are the arguments of `Queue`, and `database`, `tenant` and `job`; see the guide."""

    supports_defer = True
    supports_async_task = True
    supports_get_result = True
    supports_priority = True

    def __init__(self, alias: str, params: dict[str, Any]) -> None:
        super().__init__(alias, params)
        known = (*_ADDRESS, "database", "tenant", "job")
        if unknown := self.options.keys() - set(known):
            raise ImproperlyConfigured(f"TASKS[{alias!r}] has the option {min(unknown)!r}, which is none of {known}")
        address = {name: self.options.get(name) for name in _ADDRESS}
        database = self.options.get("database")
        with _sharing:
            if (key := (alias, database, *address.values())) not in _shared:
                queue = Queue(**address)
                _shared[key] = _Shared(queue.using(ConnectionProxy(connections, database)) if database else queue)
            self._shared = _shared[key]

    @property
    def queue(self) -> Queue:
        """For what Django's interface lacks, such as `set_users`, `around` and `fairfeed.testing.offline`.

        With the option `database`, it too stores its jobs through that connection.
        """
        return self._shared.queue

    def validate_task(self, task: Task) -> None:
        """Django calls this as each task is defined, which is how a worker knows of them."""
        super().validate_task(task)
        for queue_name in self.queues | {task.queue_name}:
            self._shared.add(task, queue_name)

    def job(self, task: Task, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The job that `enqueue` would store: for the queue's `submit_many`, `fan_in` or `schedule`."""
        self.validate_task(task)
        given = [None] * task.takes_context + [*args]
        arguments = inspect.signature(task.func).bind(*given, **kwargs)  # a wrong call is refused now
        arguments.apply_defaults()
        options = {**self.options.get("job", {}), **getattr(task.func, "fairfeed_options", {})}
        options = {name: value(*args, **kwargs) if callable(value) else value for name, value in options.items()}
        own = {"priority": task.priority or None, "at": task.run_after}
        call = {"handler": _handler_name(task, task.queue_name), "args": args, "kwargs": kwargs}
        return with_own_unique_key({
            "user": self._tenant_of(task, arguments), **options, "payload": encoded(normalize_json(call)).decode(),
            **{name: value for name, value in own.items() if value is not None},
        })

    def enqueue(self, task: Task, args: Sequence[Any], kwargs: dict[str, Any]) -> TaskResult:
        id = self.queue.submit_many([self.job(task, *args, **kwargs)])[0]
        result = new_result(task, id, args, kwargs, enqueued_at=moment(time.time()))
        task_enqueued.send(type(self), task_result=result)
        return result

    def get_result(self, result_id: str) -> TaskResult:
        try:
            job = self.queue.job(int(result_id))
            task, queue_name = self._task_of(job)
        except (ValueError, LookupError):
            raise TaskResultDoesNotExist(result_id) from None
        except QueueError as error:
            if error.status in (400, 404):
                raise TaskResultDoesNotExist(result_id) from None
            raise
        return result_of(self.queue, task.using(queue_name=queue_name), job)

    def _task_of(self, job: dict[str, Any]) -> tuple[Task, str]:
        name = handler_named_in(job["payload"]) or ""
        if name not in self._shared.tasks:
            autodiscover_modules("tasks")
        return self._shared.tasks[name]

    def _tenant_of(self, task: Task, arguments: inspect.BoundArguments) -> Any:
        tenant = self.options.get("tenant")
        named = {**arguments.arguments, **arguments.kwargs}
        if tenant is None or (isinstance(tenant, str) and tenant.isidentifier()):
            return named.get(tenant or "")
        return (import_string(tenant) if isinstance(tenant, str) else tenant)(task, named)

    def _prepare_to_work(self, queue_names: list[str] | None, patterns: list[str] | None) -> list[str] | None:
        """Returns the handlers that a worker with those flags takes."""
        self._shared.is_a_worker = True
        if unknown := set(queue_names or ()) - self.queues if self.queues else None:
            raise ValueError(f"{min(unknown)!r} is not among the backend's QUEUES")
        for task, _ in list(self._shared.tasks.values()):
            for queue_name in queue_names or ():
                self._shared.add(task, queue_name)
        if queue_names is None:
            return patterns
        chosen = self.queue._handlers.matching(patterns or ["*"])
        return [name for name, (_, queue) in self._shared.tasks.items() if queue in queue_names and name in chosen]
