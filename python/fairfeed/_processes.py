"""Runs a worker's jobs in processes of their own, so that one can crash or be killed without harm to another.

The parent keeps the leases and sends the heartbeats. Over a connection it sends a child each job, or None to stop the
job in hand, and the child answers when it begins the job, and then with its outcome.
"""

import contextlib
import faulthandler
import fcntl
import multiprocessing
import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any

from ._attempt import InThread, Outcome, Stop
from ._worker import catch_signals

_TICK = 0.05
_SHOW_STACK = signal.SIGRTMAX
_PATIENCE = 10.0  # for an idle child to take a job, or to run its exit handlers


class _Child:
    """A process that runs `command` with the numbers of three descriptors added, and those that it starts."""

    def __init__(self, command: Sequence[str], folder: str) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        lifeline, self._lifeline = multiprocessing.Pipe(duplex=False)
        self._stack = open(os.memfd_create("stack"), "rb", buffering=0)
        with theirs, lifeline:
            passed = [theirs.fileno(), lifeline.fileno(), self._stack.fileno()]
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

    def receive(self, stop: Stop) -> Any:
        """Waits for its answer. Gives None if it ends first, or if the grace of `stop` does."""
        was_told = False
        while time.monotonic() < stop.deadline:
            if stop.is_set() and not was_told:
                self.send(None)
                was_told = True
            if self.connection.poll(_TICK):
                try:
                    return self.connection.recv()
                except (EOFError, OSError):
                    self.wait(1)  # an interpreter closes its files a moment before it exits
                    break
            if self.has_ended() and not self.connection.poll():  # a process that it forked holds the connection
                break
        return None

    def hand_over(self, lease: dict[str, Any], log_limit: int) -> bool:
        """False if it has ended, or if a thread that an earlier job left behind holds the GIL."""
        self.send((lease, log_limit))
        patience = Stop()
        patience.deadline = time.monotonic() + _PATIENCE
        return self.receive(patience) is not None

    def wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self.has_ended() and time.monotonic() < deadline:
            time.sleep(_TICK / 5)

    def last_stack(self, most: int) -> bytes:
        """Where it crashed, or else where it is now."""
        if not self.has_ended():
            os.kill(self._process.pid, _SHOW_STACK)
            self.wait(2 * _TICK)
        return os.pread(self._stack.fileno(), min(most, 100_000), 0)

    def kill(self) -> str:
        """Says how it ended."""
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        status = self._process.wait()
        self.connection.close()
        self._lifeline.close()
        self._stack.close()
        return f"exited with {status}" if status >= 0 else f"died of signal {-status} ({signal.strsignal(-status)})"


class InProcess:
    """A seat of a worker that hands each job to its child process, and replaces a child that has ended."""

    def __init__(self, command: Sequence[str], folder: str) -> None:
        self._command = command
        self._folder = folder
        self._child: _Child | None = None

    def prepare(self) -> None:
        if self._child is not None:
            if not self._child.has_ended():
                return
            self._child.kill()
        self._child = _Child(self._command, self._folder)
        if self._child.receive(Stop()) is None:
            raise RuntimeError(f"a process {self._child.kill()} before it could take a job")

    def run(self, lease: dict[str, Any], log_limit: int, stop: Stop) -> Outcome:
        assert self._child is not None
        if not self._child.hand_over(lease, log_limit):  # a job is not blamed for a child that ended while idle
            self._child.kill()
            self.prepare()
            if not self._child.hand_over(lease, log_limit):
                return Outcome(b"", {"reason": f"its process never began it, and {self._child.kill()}"})
        outcome: Outcome | None = self._child.receive(stop)
        if outcome is not None:
            return outcome
        stack, ending = self._child.last_stack(log_limit), self._child.kill()
        return Outcome(stack, {"ending": "interrupted"} if stop.is_set() else {"reason": f"its process {ending}"})

    def hang_up(self) -> None:
        """Tells an idle child to exit."""
        if self._child is not None:
            self._child.connection.close()

    def close(self) -> None:
        if self._child is not None:
            self._child.wait(_PATIENCE)
            self._child.kill()


def serve_parent(descriptors: Sequence[int], load: Callable[[], InThread]) -> None:
    """The work of a child, which runs the jobs on its main thread."""
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    connection_number, lifeline, stack = descriptors
    _die_with_parent(lifeline)
    catch_signals(lambda number, frame: None)  # systemd signals every process, and the parent decides what follows
    seat, connection = load(), Connection(connection_number)
    faulthandler.enable(stack)
    faulthandler.register(_SHOW_STACK, stack)
    jobs: queue.SimpleQueue[tuple[dict[str, Any], int, Stop] | None] = queue.SimpleQueue()

    def listen() -> None:
        stop = Stop()
        with contextlib.suppress(EOFError, OSError):
            while True:
                if (job := connection.recv()) is None:
                    stop.set()
                else:
                    stop = Stop()
                    jobs.put((job[0], job[1], stop))
        jobs.put(None)

    threading.Thread(target=listen, name="fairfeed-parent", daemon=True).start()
    with contextlib.suppress(BrokenPipeError):  # the parent has gone
        connection.send("ready")
        while job := jobs.get():
            os.ftruncate(stack, 0)  # it may hold the crash of a process that an earlier job forked
            os.lseek(stack, 0, os.SEEK_SET)
            connection.send("begun")
            connection.send(seat.run(*job))


# The parent holds the other end of the pipe and never writes to it. When it closes, for whatever reason, the kernel
# kills this group of processes, even if a job holds the GIL.
def _die_with_parent(lifeline: int) -> None:
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
