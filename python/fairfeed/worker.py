"""The command `python -m fairfeed.worker`, which imports an application's handlers and runs their jobs."""

import argparse
import importlib
import io
import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from ._link import QueueError
from ._processes import InProcess, serve_parent
from ._queue import Queue, queues_with_handlers
from ._worker import Seat, Worker

__all__: list[str] = []


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1000:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 1000")
    return int(text)


def _amount(text: str) -> tuple[str, str]:
    name, _, amount = text.partition("=")
    if not (name and amount):
        raise argparse.ArgumentTypeError(f"{text!r} is not like gpus=2")
    return name, amount


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m fairfeed.worker", description="Imports the modules, and runs the jobs of their handlers."
    )
    parser.add_argument("modules", nargs="+", metavar="MODULE",
                        help="such as app.tasks, or app.tasks:queue to choose among several Queue objects")
    seats = parser.add_mutually_exclusive_group()
    seats.add_argument("--processes", type=_count, metavar="N",
                       help="run this many jobs at once, each in a process of its own (default: one for each CPU)")
    seats.add_argument("--threads", type=_count, metavar="N",
                       help="run this many jobs at once in this process, where a job cannot be killed")
    parser.add_argument("--has", type=_amount, action="append", default=[], metavar="RESOURCE=N",
                        help="what this worker offers to jobs that need it; may be repeated")
    parser.add_argument("--lease", type=float, default=30, metavar="SECONDS",
                        help="how long the queue waits for a silent worker (default: 30)")
    parser.add_argument("--token-file", type=Path, metavar="FILE",
                        help="take jobs with the worker's token in this file; handlers submit with the queue's own")
    parser.add_argument("--child", type=int, nargs=3, help=argparse.SUPPRESS)
    return parser


def _queue_of(modules: Sequence[str]) -> Queue:
    named = set()
    for name, _, variable in (word.partition(":") for word in modules):
        if not all(part.isidentifier() for part in name.split(".")):
            _parser().error(f"{name!r} is not the name of a module; for app/tasks.py write app.tasks")
        try:
            module = importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise  # the module is there, and the traceback shows which of its imports is not
            _parser().error(f"there is no module {name!r} in this folder or on PYTHONPATH; leave out any .py")
        if variable:
            queue = getattr(module, variable, None)
            if not isinstance(queue, Queue) or queue not in queues_with_handlers:
                _parser().error(f"{name}.{variable} is not a Queue that has handlers")
            named.add(queue)
    queues = list(named or queues_with_handlers)
    if not queues:
        _parser().error("these modules define no handler; decorate a function with @queue.handler")
    if len(queues) > 1:
        _parser().error("the handlers are on several Queue objects; share one, or name one as MODULE:VARIABLE")
    return queues[0]


def _main() -> None:
    flags, folder = _parser().parse_intermixed_args(), os.getcwd()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # what a job printed is not lost when it is killed
    if flags.child:
        serve_parent(flags.child, lambda: _queue_of(flags.modules)._seat(None))
        return

    queue = _queue_of(flags.modules)
    command = [sys.executable, "-m", "fairfeed.worker", *flags.modules, "--child"]
    count = 0 if flags.threads else flags.processes or len(os.sched_getaffinity(0))
    processes = [InProcess(command, folder) for _ in range(count)]
    seats: list[Seat] = [*processes] or [queue._seat(None)] * flags.threads
    print(f"fairfeed.worker: starting, to run {len(seats)} at once", file=sys.stderr)
    try:
        link = queue._link.with_token(flags.token_file.read_text("utf-8-sig")) if flags.token_file else queue._link
        Worker(link, seats, dict(flags.has), flags.lease, threading.Event()).run()
    except (OSError, QueueError, RuntimeError, ValueError) as error:
        sys.exit(f"fairfeed.worker: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    for process in processes:  # after an error they die with this process instead
        process.hang_up()
    for process in processes:
        process.close()


if __name__ == "__main__":
    _main()
