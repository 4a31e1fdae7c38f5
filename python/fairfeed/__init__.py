"""A fair job scheduler: each user gets their share, and a newcomer is served at once but cannot take over.

`FairExecutor` shares threads among users, and `Limiter` shares anything among coroutines. Both stand on
`Scheduler`, which orders tasks of your own by a policy, and `simulate` shows what a policy would do.
`Queue` is the client and worker of a running `fairfeed serve`.
"""

from . import _core
from ._attempt import GiveUp, Job, current_job
from ._core import QueueFull, Refused
from ._executor import Call, FairExecutor
from ._limiter import Limiter, Request
from ._link import QueueError
from ._policy import (
    Policy, SharedPool, balanced, bounded, drf, fair_share, fifo, ordered_by, partitioned, rate_limited,
    resource_managed,
)
from ._queue import Handler, JobFailed, JobOptions, Queue, Status
from ._scheduler import Controls, Counters, Dropped, Explanation, Lease, NodeState, Scheduler
from ._simulate import Simulation, simulate

__version__: str = _core.version

__all__ = [
    "Call", "Controls", "Counters", "Dropped", "Explanation", "FairExecutor", "GiveUp", "Handler", "Job",
    "JobFailed", "JobOptions", "Lease", "Limiter", "NodeState", "Policy", "Queue", "QueueError", "QueueFull",
    "Refused", "Request", "Scheduler", "SharedPool", "Simulation", "Status", "balanced", "bounded", "current_job",
    "drf", "fair_share", "fifo", "ordered_by", "partitioned", "rate_limited", "resource_managed", "simulate",
]
