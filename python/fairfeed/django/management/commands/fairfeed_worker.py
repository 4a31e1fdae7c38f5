"""The command `manage.py fairfeed_worker`."""

import argparse
import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.tasks import DEFAULT_TASK_BACKEND_ALIAS, task_backends
from django.utils.module_loading import autodiscover_modules

from ...._worker_command import add_flags, run
from ... import Backend


class Command(BaseCommand):
    help = "Runs the tasks that are in each app's tasks.py, or that the apps and the URLs import."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--backend", default=DEFAULT_TASK_BACKEND_ALIAS, help="its name in the setting TASKS")
        parser.add_argument("--queue-name", action="append", metavar="NAME",
                            help="take only the tasks with this queue_name; may be repeated")
        add_flags(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        flags = argparse.Namespace(**options)
        backend: object = task_backends[flags.backend]
        if not isinstance(backend, Backend):
            raise CommandError(f'the backend {flags.backend!r} in TASKS is not "fairfeed.django.Backend"')
        if not (flags.threads or self._called_from_command_line):
            raise CommandError("call_command cannot start processes, so give it threads=N")
        autodiscover_modules("tasks")
        queue = backend.queue
        if not queue._handlers:
            raise CommandError(f"no installed app has a task of the backend {flags.backend!r}")
        try:
            flags.handler = backend._prepare_to_work(flags.queue_name, flags.handler)
        except ValueError as error:
            raise CommandError(error) from None
        run(lambda: queue, flags, [sys.executable, *sys.orig_argv[1:]])
