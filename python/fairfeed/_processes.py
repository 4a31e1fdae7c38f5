"""Runs a worker's jobs in processes of their own, so that one can crash or be killed without harm to another.

The parent keeps the leases and sends the heartbeats. It shares four things with each child:

- A temporary file has the batch, and after it the outcome of each job. So the child does not wake the parent for each
  job, and a crash loses no outcome.
- A pipe has a *ticket* of one byte for each job of the batch, and the child takes one before it begins the next. So the
  parent can take back the rest, and knows which job a crash was in, even while a job holds the GIL.
- Over a connection the parent sends None for a new batch, or the lease of a job to stop. The child sends a job's news
  with its lease, or None once it is ready for a batch.
- Another file has the child's stack after a crash.
"""

import contextlib
import faulthandler
import fcntl
import functools
import multiprocessing
import os
import pickle
import queue
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

from ._attempt import News, Outcome, Runner, Stop
from ._seat import WITHDRAWN, Attempt
from ._worker import catch_signals

DESCRIPTORS = 5

_TICK = 0.05
_SHOW_STACK = signal.SIGRTMAX
_PATIENCE = 10.0  # for an idle child to take a job, or to run its exit handlers
_HEADER = 8  # the bytes that give a record's size


def _nameless_file() -> int:
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _append(file: int, record: object) -> int:
    """Returns the size of what it wrote."""
    body = pickle.dumps(record)
    return os.write(file, len(body).to_bytes(_HEADER, "little") + body)


def _records(file: int, offset: int) -> Iterator[tuple[Any, int]]:
    """Those from the offset on that are whole, each with the offset of the next."""
    data, start = memoryview(os.pread(file, os.fstat(file).st_size - offset, offset)), 0
    while (end := start + _HEADER + int.from_bytes(data[start:start + _HEADER], "little")) <= len(data):
        yield pickle.loads(data[start + _HEADER:end]), offset + end
        start = end


def _take_tickets(pipe: int, most: int) -> int:
    try:
        return len(os.read(pipe, most))
    except BlockingIOError:
        return 0


class _Child:
    """A process that runs `command` with the numbers of its descriptors added, and those that it starts."""

    def __init__(self, command: Sequence[str], folder: str) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        lifeline, alive = os.pipe()
        self.tickets, self.ticket_slot = os.pipe()
        self.records, self._stack = _nameless_file(), _nameless_file()
        self._descriptors = [lifeline, self.tickets, self.records, self._stack, alive, self.ticket_slot]
        os.set_blocking(self.tickets, False)
        fcntl.fcntl(self.records, fcntl.F_SETFL, os.O_APPEND)
        with theirs:
            passed = [theirs.fileno(), *self._descriptors[:DESCRIPTORS - 1]]
            self._process = subprocess.Popen(
                [*command, *map(str, passed)], cwd=folder, stdin=subprocess.DEVNULL, pass_fds=passed,
                start_new_session=True,
            )

    def has_ended(self) -> bool:
        """It leaves the process unreaped, so that no other can take the number of its group before `kill`."""
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        return self._process.returncode is not None or os.waitid(os.P_PID, self._process.pid, flags) is not None

    def send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # `receive` finds that it has ended
            self.connection.send(message)

    def receive(self, seconds: float) -> list[Any]:
        """Gives the messages that are there, or waits for one. Raises EOFError if the process has ended."""
        messages: list[Any] = []
        try:
            while len(messages) < 10_000 and self.connection.poll(0 if messages else seconds):
                messages.append(self.connection.recv())
                if messages[-1] is None:
                    break
        except (EOFError, OSError):
            if not messages:
                self.wait(1)  # an interpreter closes its files a moment before it exits
                raise EOFError from None
        if not messages and self.has_ended() and not self.connection.poll():
            raise EOFError  # a process that it forked holds the connection
        return messages

    def wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self.has_ended() and time.monotonic() < deadline:
            time.sleep(_TICK / 5)

    def last_stack(self, most: int) -> bytes:
        """Where it crashed, or else where it is now."""
        if not self.has_ended():
            os.kill(self._process.pid, _SHOW_STACK)
            self.wait(2 * _TICK)
        return os.pread(self._stack, min(most, 100_000), 0)

    def kill(self) -> str:
        """Says how it ended."""
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        status = self._process.wait()
        return f"exited with {status}" if status >= 0 else f"died of signal {-status} ({signal.strsignal(-status)})"

    def close(self) -> None:
        self.kill()
        self.connection.close()
        while self._descriptors:
            os.close(self._descriptors.pop())


class _Batch:
    """The jobs that a child has been given."""

    def __init__(self, child: _Child, attempts: Sequence[Attempt]) -> None:
        self._child = child
        self._attempts = attempts
        self._by_lease = {attempt.lease["lease"]: attempt for attempt in attempts}
        self._ended = 0
        self._kept = len(attempts)  # those before this have not been withdrawn
        self._told: Attempt | None = None
        self._since = time.monotonic()  # when the latest outcome was seen
        os.ftruncate(child.records, 0)
        self._offset = _append(child.records, ([attempt.lease for attempt in attempts], attempts[0].log_limit))
        os.write(child.ticket_slot, bytes(len(attempts)))
        child.send(None)

    def withdraw(self, most: int) -> None:
        taken = _take_tickets(self._child.tickets, most)
        self._kept -= taken
        for attempt in self._attempts[self._kept:self._kept + taken]:
            attempt.outcome = WITHDRAWN

    def poll(self, seconds: float) -> bool:
        try:
            is_over = self._hear(self._child.receive(seconds))
            outcomes = self._new_outcomes()
            # What was logged before those outcomes is heard before they count.
            if not is_over and (is_over := self._hear(self._child.receive(0))):
                outcomes = self._new_outcomes()
        except EOFError:
            self._end()
            return True
        self._take(outcomes)
        if is_over:
            return True
        current = self._attempts[self._ended] if self._ended < self._kept else None
        if current is not None and current.stop.is_set() and self._told is not current:
            self._told = current
            self._child.send(current.lease["lease"])
        if self._is_unresponsive() or (current is not None and time.monotonic() >= current.stop.deadline):
            self._end()
            return True
        return False

    def _is_unresponsive(self) -> bool:
        """Whether it has long been between jobs, as when a thread that one left behind holds the GIL."""
        is_long = time.monotonic() > self._since + _PATIENCE
        return is_long and (self._ended == self._kept or bool(wait([self._child.tickets], 0)))

    def _new_outcomes(self) -> list[tuple[Any, int]]:
        return list(_records(self._child.records, self._offset))

    def _hear(self, messages: list[Any]) -> bool:
        for lease, news in (message for message in messages if message is not None):
            if lease in self._by_lease:
                self._by_lease[lease].hear(news)
        return None in messages[-1:]

    def _take(self, outcomes: list[tuple[Any, int]]) -> None:
        for fields, self._offset in outcomes:
            self._attempts[self._ended].outcome = Outcome(*fields)
            self._ended += 1
            self._since = time.monotonic()

    # Only the job that had begun is blamed.
    def _end(self) -> None:
        self.withdraw(len(self._attempts))
        stack, ending = self._child.last_stack(self._attempts[0].log_limit), self._child.kill()
        with contextlib.suppress(EOFError):
            self._hear(self._child.receive(0))
        self._take(self._new_outcomes())
        for attempt in self._attempts[self._ended:self._kept]:
            failure = {"ending": "interrupted"} if attempt.stop.is_set() else {"reason": f"its process {ending}"}
            attempt.outcome = Outcome(failure, stack, time.monotonic() - self._since)


class InProcess:
    """A seat of a worker that hands its jobs to a child process, and replaces a child that has ended."""

    _child: _Child
    _batch: _Batch

    def __init__(self, command: Sequence[str], folder: str) -> None:
        self._command = command
        self._folder = folder
        self._has_child = False

    def prepare(self) -> None:
        if self._has_child:
            if not self._child.has_ended():
                return
            self._child.close()
        self._child, self._has_child = _Child(self._command, self._folder), True
        try:
            while not self._child.receive(_TICK):
                continue
        except EOFError:
            raise RuntimeError(f"a process {self._child.kill()} before it could take a job") from None

    def start(self, batch: Sequence[Attempt]) -> None:
        self._batch, self._size = _Batch(self._child, batch), len(batch)

    def poll(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not self._batch.poll(min(max(deadline - time.monotonic(), 0), _TICK)):
            if time.monotonic() >= deadline:
                return False
        return True

    def recall(self) -> None:
        self._batch.withdraw(self._size - 1)

    def hang_up(self) -> None:
        if self._has_child:
            self._child.connection.close()

    def close(self) -> None:
        """Waits for a child that has been hung up on to exit."""
        if self._has_child:
            self._child.wait(_PATIENCE)
            self._child.close()


def serve_parent(descriptors: Sequence[int], load: Callable[[], Runner]) -> None:
    """The work of a child, which runs the jobs on its main thread."""
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    connection_number, lifeline, tickets, records, stack = descriptors
    _die_with_parent(lifeline)
    catch_signals(lambda number, frame: None)  # systemd signals every process, and the parent decides what follows
    runner, connection, sending, process = load(), Connection(connection_number), threading.Lock(), os.getpid()
    faulthandler.enable(stack)
    faulthandler.register(_SHOW_STACK, stack)
    batches: queue.SimpleQueue[dict[str, Stop] | None] = queue.SimpleQueue()

    def listen() -> None:
        stops: dict[str, Stop] = {}
        with contextlib.suppress(EOFError, OSError):
            while True:
                if isinstance(message := connection.recv(), str):
                    stops.setdefault(message, Stop()).set()
                else:
                    stops = {}
                    batches.put(stops)
        batches.put(None)

    def send(message: object) -> None:
        with sending:
            connection.send(message)

    def tell(lease: str, news: News) -> None:
        send((lease, news))

    threading.Thread(target=listen, name="fairfeed-parent", daemon=True).start()
    with contextlib.suppress(BrokenPipeError):  # the parent has gone
        send(None)
        while (stops := batches.get()) is not None:
            os.ftruncate(stack, 0)  # it may hold the crash of a process that an earlier job forked
            os.lseek(stack, 0, os.SEEK_SET)
            (leases, log_limit), _ = next(_records(records, 0))
            for lease in leases:
                if not _take_tickets(tickets, 1):
                    break
                token = lease["lease"]
                outcome = runner.run(lease, log_limit, stops.setdefault(token, Stop()), functools.partial(tell, token))
                if os.getpid() != process:  # the handler forked, and this copy returned too
                    os._exit(0)
                _append(records, tuple(outcome))
            send(None)


# The parent holds the other end of the pipe and never writes to it. When it closes, for whatever reason, the kernel
# kills this group of processes, even if a job holds the GIL.
def _die_with_parent(lifeline: int) -> None:
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
