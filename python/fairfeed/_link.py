"""Requests to a queue's servers: finding them, and moving on from one that fails."""

import copy
import http.client
import json
import os
import random
import secrets
import select
import socket
import ssl
import threading
import time
import urllib.parse
from pathlib import Path
from typing import Any

_SYSTEM_QUEUE = Path("/var/lib/fairfeed")
PATIENCE = 60.0
_PING_PATIENCE = 1.5
_TIME_FOR_A_FAILOVER = 10.0
_MAX_UNANSWERED_POLLS = 16


class QueueError(Exception):
    """A request to the queue failed.

    `status` is HTTP's, or 0 if there was no answer. `index` is that of the job at fault, among several.
    """

    def __init__(self, message: str, status: int = 0, index: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.index = index

    @property
    def is_refusal(self) -> bool:
        """The request was at fault, and changed nothing. Otherwise it is worth trying again."""
        return 400 <= self.status < 500


class _Unreachable(QueueError):
    """The request was not sent."""


class _Silent(_Unreachable):
    """The server took a connection but left a ping unanswered, as a standby may while it waits for a leader."""


class _Foreign(QueueError):
    """The answer came from something else, such as a proxy whose server is down."""


def _own_status(error: QueueError) -> int:
    """The status that a fairfeed server gave, or 0."""
    return 0 if isinstance(error, _Foreign) else error.status


def _did_nothing(error: QueueError) -> bool:
    return error.is_refusal or _own_status(error) == 503 or isinstance(error, _Unreachable)


def _default_folder() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME", ""))
    own = (state if state.is_absolute() else Path.home() / ".local/state") / "fairfeed"
    is_shared = not os.path.exists(own) and os.path.exists(_SYSTEM_QUEUE / "api.sock")
    return _SYSTEM_QUEUE if os.geteuid() == 0 or is_shared else own


class _FolderConnection(http.client.HTTPConnection):
    def __init__(self, folder: str) -> None:
        super().__init__("localhost")
        self._folder = folder

    # A socket's address holds about 100 bytes, so it is reached through its open folder.
    def connect(self) -> None:
        folder = os.open(self._folder, os.O_PATH | os.O_DIRECTORY)
        try:
            self.sock = socket.socket(socket.AF_UNIX)
            self.sock.settimeout(self.timeout)
            self.sock.connect(f"/proc/self/fd/{folder}/api.sock")
        finally:
            os.close(folder)


def _has_hung_up(connection: socket.socket) -> bool:
    poller = select.poll()
    poller.register(connection, select.POLLRDHUP)
    return bool(poller.poll(0))


class _Line:
    """One connection to one server, made again as needed."""

    def __init__(self, connection: http.client.HTTPConnection, prefix: str, absence: str, token: str) -> None:
        self._connection = connection
        self._prefix = prefix
        self._absence = absence
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._may_lack_tls = type(connection) is http.client.HTTPConnection  # until it has had an answer

    def __del__(self) -> None:
        self._connection.close()

    def send(self, method: str, path: str, body: bytes | None, patience: float) -> bytes:
        connection = self._connection
        try:
            self._open(min(patience, _TIME_FOR_A_FAILOVER))
            connection.sock.settimeout(patience)
            connection.request(method, self._prefix + path, body, self._headers)
            response = connection.getresponse()
            reply = response.read()
        except BaseException as error:
            connection.close()
            if not isinstance(error, (OSError, http.client.HTTPException)):
                raise
            message = f"the server did not answer ({error}); the request may or may not have taken effect"
            if self._may_lack_tls and isinstance(error, ConnectionError):
                message += "; if the server has a certificate, write https://"
            raise QueueError(message) from error
        self._may_lack_tls = False
        if response.status == 200:
            return reply
        try:
            refusal = json.loads(reply)
            cause, index = refusal["message"], refusal.get("index")
        except (ValueError, LookupError, TypeError):
            raise _Foreign(f"the server answered {response.status}, and may not be fairfeed", response.status) from None
        raise QueueError(cause, response.status, index)

    def _open(self, patience: float) -> None:
        if self._connection.sock is not None and not _has_hung_up(self._connection.sock):
            return
        self._connection.close()
        self._connection.timeout = patience
        try:
            self._connection.connect()
        except OSError as error:
            raise _Unreachable(f"{self._absence}: {error.strerror or error}") from error


def _token_in_environment() -> str:
    token, file = os.environ.get("FAIRFEED_TOKEN", ""), os.environ.get("FAIRFEED_TOKEN_FILE")
    return Path(file).read_text("utf-8-sig") if file and not token else token


def _checked(token: str) -> str:
    if not all(" " < letter <= "~" for letter in token.strip()):
        raise ValueError("a token is one word, with no spaces")
    return token.strip()


class Link:
    """Each thread, and each forked process, has connections of its own."""

    is_offline = False

    def __init__(
        self, folder: str | os.PathLike[str] | None, server: str | None, token: str | None, cacert: str | None
    ) -> None:
        if not folder and not server:
            server = os.environ.get("FAIRFEED_SERVER")
            folder = os.environ.get("FAIRFEED_QUEUE") or _default_folder()
        elif folder and server:
            raise ValueError("give either a folder or a server")
        if not server and "://" in os.fspath(folder or ""):
            raise ValueError('Python reaches a queue through `fairfeed serve`; give server="https://HOST:PORT"')
        self._folder = os.path.abspath(folder or "")
        self._servers = [urllib.parse.urlsplit(url.strip()) for url in server.split(",")] if server else []
        if any(url.scheme not in ("http", "https") or not url.hostname or url.username for url in self._servers):
            raise ValueError("the server's address is not like https://HOST:PORT")
        self._token = _checked(token or (server and _token_in_environment()) or "")
        self._tls = None
        if any(url.scheme == "https" for url in self._servers):
            self._tls = ssl.create_default_context(cafile=cacert or os.environ.get("FAIRFEED_CACERT") or None)
        self._chosen = 0
        self._own = threading.local()

    def with_token(self, token: str) -> "Link":
        other = copy.copy(self)
        other._token, other._own = _checked(token), threading.local()
        return other

    def get(self, path: str) -> Any:
        return json.loads(self.send("GET", path))

    def post(self, path: str, body: Any, *, patience: float = PATIENCE) -> Any:
        return json.loads(self.send("POST", path, encoded(body), patience=patience))

    def post_once(self, path: str, body: bytes, **query: str) -> Any:
        """For a request that must take effect only once. Its id makes it safe to ask again if the answer is lost."""
        path += "?" + urllib.parse.urlencode(
            {"request_id": f"{time.time_ns():x}{secrets.token_hex(8)}", **query}, quote_via=urllib.parse.quote
        )
        return json.loads(self.send("POST", path, body, must_know=True))

    def lease(self, offer: dict[str, Any], patience: float) -> Any:
        """It names the polls whose answers were lost, so that their jobs go back at once."""
        lines = self._lines()
        unanswered: list[int] = self._own.unanswered
        del unanswered[:-_MAX_UNANSWERED_POLLS]
        poll = random.SystemRandom().randint(1, 10**15)
        body = encoded({**offer, "poll": poll, "unanswered": unanswered})
        index = self._chosen
        try:
            reply = lines[index].send("POST", "/v1/lease", body, patience)
        except QueueError as error:
            if not _did_nothing(error):
                unanswered.append(poll)
            self._leave(index, error)
            raise
        unanswered.clear()
        return json.loads(reply)

    def send(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        *,
        must_know: bool = False,
        patience: float = PATIENCE,
    ) -> bytes:
        """Goes round the servers for as long as one is there to say that it cannot serve just now.

        With `must_know`, a request that may have taken effect also waits for a server to come back.
        """
        lines = self._lines()
        give_up = time.monotonic() + min(patience, _TIME_FOR_A_FAILOVER)
        tries = unreachable = 0
        doubt = None
        while True:
            index = self._chosen
            try:
                if len(lines) > 1:
                    self._ping(lines[index])
                return lines[index].send(method, path, body, patience)
            except QueueError as error:
                self._leave(index, error)
                if must_know and doubt is None and not _did_nothing(error):
                    give_up = time.monotonic() + _TIME_FOR_A_FAILOVER
                doubt = doubt if _did_nothing(error) else error
                persists = must_know and doubt is not None
                if error.is_refusal or _own_status(error) == 500 or (len(lines) == 1 and not persists):
                    raise
                tries += 1
                unreachable = unreachable + 1 if type(error) is _Unreachable else 0
                all_are_down = unreachable >= len(lines) and not persists
                if all_are_down or (tries >= len(lines) and time.monotonic() >= give_up):
                    raise doubt or error
            if tries % len(lines) == 0:
                time.sleep(0.1)

    # It finds out a frozen server sooner than a request does.
    def _ping(self, line: _Line) -> None:
        if self._own.heard[0] is line and time.monotonic() < self._own.heard[1] + 0.25:
            return
        try:
            line.send("GET", "/v1/ping", None, _PING_PATIENCE)
        except QueueError as error:
            raise error if _did_nothing(error) else _Silent("the server does not answer")
        self._own.heard = line, time.monotonic()

    def _leave(self, index: int, error: QueueError) -> None:
        if self._servers and _own_status(error) in (0, 503) and not error.is_refusal and self._chosen == index:
            self._chosen = (index + 1) % len(self._servers)

    def _lines(self) -> list[_Line]:
        own = self._own
        if getattr(own, "process", None) != os.getpid():
            own.process, own.unanswered, own.heard = os.getpid(), [], (None, 0.0)
            own.lines = [self._line_to(url) for url in self._servers] or [self._line_to_folder()]
        lines: list[_Line] = own.lines
        return lines

    def _line_to(self, url: urllib.parse.SplitResult) -> _Line:
        connection = (
            http.client.HTTPSConnection(url.netloc, context=self._tls)
            if url.scheme == "https"
            else http.client.HTTPConnection(url.netloc)
        )
        return _Line(connection, url.path.rstrip("/"), f"cannot reach {url.geturl()}", self._token)

    def _line_to_folder(self) -> _Line:
        absence = f"no server is running on the queue {self._folder}"
        return _Line(_FolderConnection(self._folder), "", absence, self._token)


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def encoded(body: Any) -> bytes:
    return _ENCODER.encode(body).encode()
