"""A fair job scheduler: each user gets their share, and a newcomer is served at once but cannot take over.

`FairExecutor` shares threads among users, and `Limiter` shares anything among coroutines. Both stand on
`Scheduler`, which orders tasks of your own by a policy, and `simulate` shows what a policy would do.
`Queue` is the client and worker of a running `fairfeed serve`.
"""

import importlib
from typing import TYPE_CHECKING

from ._async import AsyncQueue
from ._attempt import GiveUp, Job, Retry, current_job
from ._jobs import JobFailed, JobOptions, Status
from ._link import QueueError
from ._operations import Selection
from ._queue import Handler, Queue

if TYPE_CHECKING:
    from ._compiled import *  # noqa: F401, F403
else:
    # The queue's client is plain Python. The rest needs the compiled scheduler, which is loaded at its first use.
    def __getattr__(name):
        if name not in (*__all__, "__version__"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(importlib.import_module("._compiled", __name__), name))

    def __dir__():
        return sorted({*globals(), *__all__})

__all__ = [  # noqa: F405
    "AsyncQueue", "Call", "Controls", "Counters", "Dropped", "Explanation", "FairExecutor", "GiveUp", "Handler", "Job",
    "JobFailed", "JobOptions", "Lease", "Limiter", "NodeState", "Policy", "Queue", "QueueError", "QueueFull",
    "Refused", "Request", "Retry", "Scheduler", "Selection", "SharedPool", "Simulation", "Status", "balanced",
    "bounded", "current_job", "drf", "fair_share", "fifo", "ordered_by", "partitioned", "rate_limited",
    "resource_managed", "simulate",
]
