"""A small shop for many tenants, whose background jobs fairfeed runs. docs/tasks.md walks through it."""

import os

from django.core.management import execute_from_command_line

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
    execute_from_command_line()
