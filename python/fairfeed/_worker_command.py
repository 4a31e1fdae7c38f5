"""What `python -m fairfeed.worker` and Django's `fairfeed_worker` share: their flags, and running the worker."""

import argparse
import io
import os
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from ._link import QueueError
from ._processes import DESCRIPTORS, InProcess, serve_parent
from ._queue import Queue
from ._seat import InThread, Seat
from ._worker import Offer, Worker


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1000:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 1000")
    return int(text)


def _amount(text: str) -> tuple[str, str]:
    name, _, amount = text.partition("=")
    if not (name and amount):
        raise argparse.ArgumentTypeError(f"{text!r} is not like gpus=2")
    return name, amount


def add_flags(parser: argparse.ArgumentParser) -> None:
    seats = parser.add_mutually_exclusive_group()
    seats.add_argument("--processes", type=_count, metavar="N",
                       help="run this many jobs at once, each in a process of its own (default: one for each CPU)")
    seats.add_argument("--threads", type=_count, metavar="N",
                       help="run this many jobs at once in this process, where a job cannot be killed")
    parser.add_argument("--handler", action="append", metavar="PATTERN",
                        help="take only the jobs of these handlers, like 'app.mail.*'; may be repeated")
    parser.add_argument("--has", type=_amount, action="append", default=[], metavar="RESOURCE=N",
                        help="what this worker offers to jobs that need it; may be repeated")
    parser.add_argument("--lease", type=float, default=30, metavar="SECONDS",
                        help="how long the queue waits for a silent worker (default: 30)")
    parser.add_argument("--token-file", type=Path, metavar="FILE",
                        help="take jobs with the worker's token in this file; handlers submit with the queue's own")
    parser.add_argument("--child", type=int, nargs=DESCRIPTORS, help=argparse.SUPPRESS)


def run(load: Callable[[], Queue], flags: argparse.Namespace, command: Sequence[str]) -> None:
    """`load` imports the handlers. `command` starts a process that calls this again, if it is given --child."""
    folder = os.getcwd()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # what a job printed is not lost when it is killed
    if flags.child:
        serve_parent(flags.child, lambda: load()._runner(None))
        return

    queue = load()
    count = 0 if flags.threads else flags.processes or len(os.sched_getaffinity(0))
    processes = [InProcess([*command, "--child"], folder) for _ in range(count)]
    seats: list[Seat] = [*processes] or [InThread(queue._runner(None)) for _ in range(flags.threads)]
    try:
        offer = Offer(dict(flags.has), flags.lease, queue._handlers.lister(flags.handler))
        link = queue._link.with_token(flags.token_file.read_text("utf-8-sig")) if flags.token_file else queue._link
        print(f"fairfeed.worker: starting, to run {len(seats)} at once", file=sys.stderr)
        Worker(link, seats, offer, threading.Event()).run()
    except (OSError, QueueError, RuntimeError, ValueError) as error:
        is_denied = isinstance(error, QueueError) and error.status in (401, 403) and not flags.token_file
        sys.exit(f"fairfeed.worker: {error}" + ("; a worker's own token goes in --token-file" if is_denied else ""))
    except KeyboardInterrupt:
        sys.exit(130)
    for process in processes:  # after an error they die with this process instead
        process.close()
