"""The command `python -m fairfeed.worker`, which imports an application's handlers and runs their jobs."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from ._queue import Queue, queues_with_handlers
from ._worker_command import add_flags, run

__all__: list[str] = []


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m fairfeed.worker", description="Imports the modules, and runs the jobs of their handlers."
    )
    parser.add_argument("modules", nargs="+", metavar="MODULE",
                        help="such as app.tasks, or app.tasks:queue to choose among several Queue objects")
    add_flags(parser)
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
    flags = _parser().parse_intermixed_args()
    run(lambda: _queue_of(flags.modules), flags, [sys.executable, "-m", "fairfeed.worker", *flags.modules])


if __name__ == "__main__":
    _main()
