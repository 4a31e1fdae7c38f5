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
    from ._core import QueueFull, Refused
    from ._executor import Call, FairExecutor
    from ._limiter import Limiter, Request
    from ._policy import (
        Policy, SharedPool, balanced, bounded, drf, fair_share, fifo, ordered_by, partitioned, rate_limited,
        resource_managed,
    )
    from ._scheduler import Controls, Counters, Dropped, Explanation, Lease, NodeState, Scheduler
    from ._simulate import Simulation, simulate

    __version__: str
else:
    # The queue's client is plain Python. The rest needs the compiled scheduler, which is loaded at its first use.
    def __getattr__(name):
        if name == "__version__":
            return importlib.import_module("._core", __name__).version
        for part in ("_core", "_policy", "_scheduler", "_executor", "_limiter", "_simulate") if name in __all__ else ():
            module = importlib.import_module(f".{part}", __name__)
            if getattr(getattr(module, name, None), "__module__", None) in (module.__name__, __name__):
                return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})

__all__ = [
    "AsyncQueue", "Call", "Controls", "Counters", "Dropped", "Explanation", "FairExecutor", "GiveUp", "Handler", "Job",
    "JobFailed", "JobOptions", "Lease", "Limiter", "NodeState", "Policy", "Queue", "QueueError", "QueueFull",
    "Refused", "Request", "Retry", "Scheduler", "Selection", "SharedPool", "Simulation", "Status", "balanced",
    "bounded", "current_job", "drf", "fair_share", "fifo", "ordered_by", "partitioned", "rate_limited",
    "resource_managed", "simulate",
]
