"""The calls that look at a queue and operate it. What they return is the API's JSON; see /v1/openapi.json."""

import itertools
import json
import urllib.parse
import warnings
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypedDict

from ._jobs import fields_of
from ._link import Link, QueueError, encoded
from ._values import Key, key_text, number, whole

if TYPE_CHECKING:
    from typing_extensions import Unpack

Json = dict[str, Any]

_IDS_IN_A_REQUEST = 1_000
_USERS_IN_A_REQUEST = 5_000


class Selection(TypedDict, total=False):
    """Which jobs a call is for: either `ids`, or those that match all of the others. A `label` is like "plan=free"."""

    ids: Iterable[int]
    user: Key
    batch: str
    handler: str
    label: str


def _text_of(name: str, value: Any) -> str:
    examples = {"handler": "app.mail.send", "label": "plan=free"}
    if name in examples and not isinstance(value, str):
        raise TypeError(f"{name} is a str like {examples[name]!r}, not a {type(value).__name__}")
    return key_text(value)


def _named(user: Key | None, handler: str | None, label: str | None) -> Json:
    given = {"user": user, "handler": handler, "label": label}
    return {name: _text_of(name, value) for name, value in given.items() if value is not None}


def _requests_for(selection: Mapping[str, Any]) -> Iterator[Json]:
    if unknown := selection.keys() - Selection.__annotations__.keys():
        raise TypeError(f"jobs cannot be selected by {min(unknown)!r}")
    # A value of None is refused too, since leaving it out would select more jobs than were meant.
    request = {name: _text_of(name, value) for name, value in selection.items() if name != "ids"}
    if "ids" not in selection:
        yield request
        return
    ids = sorted(map(whole, selection["ids"]))
    for start in range(0, len(ids), _IDS_IN_A_REQUEST):
        yield {**request, "ids": ids[start:start + _IDS_IN_A_REQUEST]}


class Operations:
    """The part of `Queue` that is about many jobs, or about the queue itself."""

    _link: Link

    def job(self, id: int) -> Json:
        """All that is known of a job, such as its `state`, `progress` and `attempts`."""
        return self._get(f"/v1/jobs/{whole(id)}")

    def jobs(
        self, *, state: str | None = None, limit: int | None = None, **selection: "Unpack[Selection]"
    ) -> list[Json]:
        """The jobs that match, oldest first."""
        return list(itertools.islice(self._each_job(state, selection), limit))

    def cancel_many(self, **selection: "Unpack[Selection]") -> int:
        """Like the other calls that change many jobs, it returns how many it changed."""
        return self._change("cancel", selection)[1]

    def retry(self, *, cancelled: bool = False, **selection: "Unpack[Selection]") -> int:
        """Queues failed jobs again, and with `cancelled` those that were cancelled too."""
        return self._change("retry", selection, cancelled=cancelled)[1]

    def requeue(self, **selection: "Unpack[Selection]") -> int:
        """Stops running jobs and queues them again, with no retry spent."""
        return self._change("requeue", selection)[1]

    def signal(self, signal: int | str, *, all: bool = False, **selection: "Unpack[Selection]") -> int:
        """Sends a signal to running commands; with `all`, to each of their processes."""
        return self._change("signal", selection, signal=signal, all=all)[1]

    def boost(self, *, priority: int | None = None, **selection: "Unpack[Selection]") -> int:
        """Sets their priority, by default to above all that their user has waiting."""
        return self._change("boost", selection, priority=priority)[1]

    def delete(self, **selection: "Unpack[Selection]") -> int:
        """Cancels jobs, and deletes them with their logs and results. Raises TimeoutError if some will not stop."""
        matched, changed = self._change("delete", selection)
        if changed < matched:
            raise TimeoutError(f"{matched - changed} of the {matched} jobs have yet to stop; delete them again later")
        return changed

    def pause(self, *, user: Key | None = None, handler: str | None = None, label: str | None = None) -> None:
        """Starts no more of those jobs, or with no argument no more jobs at all."""
        if warning := self._link.post("/v1/pause", _named(user, handler, label)).get("warning"):
            warnings.warn(warning, stacklevel=2)

    def resume(self, *, user: Key | None = None, handler: str | None = None, label: str | None = None) -> None:
        self._link.post("/v1/resume", _named(user, handler, label))

    def set_users(self, settings: Mapping[Any, Mapping[str, Any]]) -> None:
        """Sets each user's `share`, `labels`, `max_running`, `rate` or `paused`. A value of None unsets one."""
        users = [{**values, "user": key_text(user)} for user, values in settings.items()]
        for start in range(0, len(users), _USERS_IN_A_REQUEST):
            try:
                self._link.post("/v1/users", {"users": users[start:start + _USERS_IN_A_REQUEST]})
            except QueueError as error:
                if error.index is None:
                    raise
                index = start + error.index
                raise QueueError(f"for the user {users[index]['user']!r}, {error}", error.status, index) from None

    def users(self) -> dict[str, Json]:
        """The users who have any of those settings, in the form that `set_users` takes."""
        found: dict[str, Json] = {}
        after = ""
        while after is not None:
            page = self._get("/v1/users", after=after)
            found.update((user.pop("user"), user) for user in page["users"])
            after = page["next"]
        return found

    def schedule(self, name: str, cron: str, job: Mapping[str, Any], *, zone: str = "UTC") -> Json:
        """Submits the job at the times in `cron`. It replaces your schedule of that name."""
        return self._post("/v1/schedules", name=name, cron=cron, zone=zone, job=fields_of(job))

    def unschedule(self, name: str) -> None:
        self._link.send("DELETE", "/v1/schedules?" + _query({"name": name}))

    def schedules(self) -> list[Json]:
        return list(self._get("/v1/schedules")["schedules"])

    def overview(self, *, user: Key | None = None, limit: int | None = None, offset: int | None = None) -> Json:
        """The counts of the queue and of its busiest users, as `fairfeed status` has them."""
        return self._get("/v1/status", **fields_of({"user": user}), limit=limit, offset=offset)

    def forecast(self, job: Mapping[str, Any]) -> Json:
        """When the job would start if it were submitted now."""
        return self._post("/v1/forecast", **fields_of(job))

    def events(self, *, after: int = 0, user: Key | None = None, batch: str | None = None, wait: float = 0) -> Json:
        """A page of the changes of jobs' states. Give its `next` as `after` to get the following page."""
        return self._get("/v1/events", after=after, wait=min(wait, 30), **fields_of({"user": user, "batch": batch}))

    def usage(
        self, *, by: str = "user", since: datetime | None = None, until: datetime | None = None, user: Key | None = None
    ) -> Json:
        period = {name: number(time) for name, time in (("since", since), ("until", until)) if time is not None}
        return self._get("/v1/usage", by=by, **period, **fields_of({"user": user}))

    def workers(self) -> list[Json]:
        return list(self._get("/v1/workers")["workers"])

    def drain_worker(self, name: str) -> None:
        self._post("/v1/workers/drain", name=name)

    def resume_worker(self, name: str) -> None:
        self._post("/v1/workers/resume", name=name)

    def declare_worker_dead(self, name: str) -> None:
        self._post("/v1/workers/dead", name=name)

    def policy(self) -> str:
        """The text of the policy in force."""
        return str(self._get("/v1/policy")["text"])

    def apply_policy(self, text: str, *, name: str = "policy") -> None:
        self._link.send("PUT", "/v1/policy", encoded({"name": name, "text": text}))

    def create_token(
        self, role: str, *, user: str | None = None, any_user: bool = False, db_role: str | None = None
    ) -> Json:
        """Its member `token` is the secret, which the queue does not store."""
        return self._post("/v1/tokens", role=role, user=user, any_user=any_user, db_role=db_role)

    def tokens(self) -> list[Json]:
        return list(self._get("/v1/tokens")["tokens"])

    def revoke_token(self, id: int) -> None:
        self._link.send("DELETE", f"/v1/tokens/{whole(id)}")

    def _get(self, path: str, **query: Any) -> Json:
        reply: Json = json.loads(self._link.send("GET", f"{path}?{_query(query)}".rstrip("?")))
        return reply

    def _post(self, path: str, **body: Any) -> Json:
        reply: Json = self._link.post(path, body)
        return reply

    def _each_job(self, state: str | None, selection: Mapping[str, Any]) -> Iterator[Json]:
        for query in _requests_for(selection):
            if "ids" in query:
                query["ids"] = ",".join(map(str, query["ids"]))
            after = 0
            while after is not None:
                page = self._get("/v1/jobs", **query, state=state, after=after, limit=_IDS_IN_A_REQUEST)
                yield from page["jobs"]
                after = page["next"]

    def _change(self, verb: str, selection: Mapping[str, Any], **extra: Any) -> tuple[int, int]:
        matched = changed = 0
        for request in _requests_for(selection):
            after = 0
            while after is not None:
                reply = self._link.post_once(f"/v1/{verb}", encoded({**request, **extra, "after": after}))
                matched, changed, after = matched + reply["matched"], changed + reply["changed"], reply["next"]
                if "priority" in extra:  # every page gets the one that the server chose for the first
                    extra["priority"] = reply["priority"]
        return matched, changed


def _query(parameters: Mapping[str, Any]) -> str:
    given = {name: value for name, value in parameters.items() if value is not None}
    return urllib.parse.urlencode(given, quote_via=urllib.parse.quote)
