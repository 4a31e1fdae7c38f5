"""Submits jobs through the SQL function fairfeed.submit, on a connection of the application's."""

import inspect
import re
from collections.abc import Generator, Iterable, Mapping
from typing import Any

from ._jobs import FIELDS, fields_of, with_ids_of_sent
from ._link import QueueError, encoded

_JOBS_IN_A_STATEMENT = 1_000
_TYPES = {
    **dict.fromkeys(["payload", "command", "user", "key", "batch", "folder", "output"], "text"),
    **dict.fromkeys(["handler", "unique_key", "sequence"], "text"),
    **dict.fromkeys(["args", "after_batch", "after_any_batch"], "text[]"),
    **dict.fromkeys(["after", "after_any"], "bigint[]"),
    **dict.fromkeys(["retries", "max_running", "requeue_on"], "integer"),
    **dict.fromkeys(["labels", "need", "env"], "jsonb"),
    **dict.fromkeys(["timeout", "grace", "debounce", "backoff", "max_backoff", "at", "jitter"], "float8"),
    "priority": "bigint",
    "preemptible": "boolean",
}


def _argument(name: str) -> str:
    value = f'job."{name}"'
    if _TYPES[name] == "float8" and name != "jitter":
        value = f"to_timestamp({value})" if name == "at" else f"{value} * interval '1 second'"
    return f'"{"user_name" if name == "user" else name}" => {value}'


# Its one parameter is the jobs in JSON, so no driver needs to know any other type.
_STATEMENT = "SELECT fairfeed.submit({}) FROM jsonb_to_recordset(CAST(CAST({{}} AS text) AS jsonb)) AS job ({})".format(
    ", ".join(map(_argument, _TYPES)), ", ".join(f'"{name}" {kind}' for name, kind in _TYPES.items())
)


def _amount(amount: Any) -> Any:
    size = re.fullmatch(r"\s*(\d+\.?\d*)\s*([KMGT]?)i?B?\s*", amount, re.I) if isinstance(amount, str) else None
    return float(size[1]) * 1024 ** " KMGT".index(size[2].upper() or " ") if size else amount


def _checked(jobs: Iterable[Mapping[str, Any]], default_user: str | None) -> list[dict[str, Any]]:
    """A mistake is found before any SQL runs, and so leaves the transaction usable."""
    rows: list[dict[str, Any]] = [{"user": default_user, **fields_of(job)} for job in jobs]
    for index, row in enumerate(rows):
        if unknown := row.keys() - FIELDS:
            raise QueueError(f'"{min(unknown)}" is not an option of a job', 400, index)
        if "need" in row:
            row["need"] = {name: _amount(amount) for name, amount in row["need"].items()}
    return rows


def _hook_of(row: Mapping[str, Any], id: int) -> dict[str, Any]:
    inherited = {name: row.get(name) for name in ("user", "folder", "labels", "env")}
    key = row.get("key") or row.get("unique_key") and f"job {id}"  # a repeated job adds no second hook
    return {**inherited, "command": row["on_end"], "after_any": [id], "key": key and f"{key}/on-end"}


def _statements(rows: list[dict[str, Any]], ids: list[int]) -> Generator[str, None, None]:
    """Gives each statement's parameter. The caller adds the statement's ids to `ids` before it asks for the next."""
    part: list[Mapping[str, Any]] = []
    for row in rows:
        is_relative = any(other < 0 for other in (*row.get("after", ()), *row.get("after_any", ())))
        if part and (is_relative or len(part) == _JOBS_IN_A_STATEMENT):
            yield encoded(part).decode()
            part = []
        part.append(with_ids_of_sent(row, 0, ids) if is_relative else row)
    if part:
        yield encoded(part).decode()
    if hooks := [_hook_of(row, id) for row, id in zip(rows, ids) if row.get("on_end")]:
        yield encoded(hooks).decode()


def _is_sqlalchemy(connection: Any) -> bool:
    return any(kind.__module__.startswith("sqlalchemy.") for kind in type(connection).__mro__)


def _execute_in_sqlalchemy(connection: Any, jobs: str) -> Any:
    from sqlalchemy import text
    return connection.execute(text(_STATEMENT.format(":jobs")), {"jobs": jobs})


def _id_in(row: Any) -> int:
    return int(next(iter(row.values() if isinstance(row, Mapping) else row)))


def is_async(connection: Any) -> bool:
    return inspect.iscoroutinefunction(getattr(connection, "execute", None))


def submit(connection: Any, jobs: Iterable[Mapping[str, Any]], default_user: str | None) -> list[int]:
    if is_async(connection):
        raise TypeError("this connection is async, so use `await ….asubmit(…)` or `queue.aio`")
    if not hasattr(connection, "execute" if _is_sqlalchemy(connection) else "cursor"):
        raise TypeError(f"a {type(connection).__name__} is not a connection or a session")
    rows, ids = _checked(jobs, default_user), list[int]()
    for part in _statements(rows, ids):
        if _is_sqlalchemy(connection):
            ids += map(_id_in, _execute_in_sqlalchemy(connection, part))
            continue
        with connection.cursor() as cursor:
            cursor.execute(_STATEMENT.format("%s"), [part])
            ids += map(_id_in, cursor.fetchall())
    return ids[:len(rows)]


async def submit_async(connection: Any, jobs: Iterable[Mapping[str, Any]], default_user: str | None) -> list[int]:
    """For an AsyncConnection of psycopg's, or an AsyncConnection or AsyncSession of SQLAlchemy's."""
    if not is_async(connection):
        raise TypeError("this connection is not async, so use `submit`")
    rows, ids = _checked(jobs, default_user), list[int]()
    for part in _statements(rows, ids):
        if _is_sqlalchemy(connection):
            ids += map(_id_in, await _execute_in_sqlalchemy(connection, part))
        else:
            ids += map(_id_in, await (await connection.execute(_STATEMENT.format("%s"), [part])).fetchall())
    return ids[:len(rows)]
