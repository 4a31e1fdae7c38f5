"""The public names that need the compiled scheduler. The package loads them at the first use of one."""

from ._core import QueueFull, Refused
from ._core import version as __version__
from ._executor import Call, FairExecutor
from ._limiter import Limiter, Request
from ._policy import (
    Policy, SharedPool, balanced, bounded, drf, fair_share, fifo, ordered_by, partitioned, rate_limited,
    resource_managed,
)
from ._scheduler import Controls, Counters, Dropped, Explanation, Lease, NodeState, Scheduler
from ._simulate import Simulation, simulate

__all__ = [
    "Call", "Controls", "Counters", "Dropped", "Explanation", "FairExecutor", "Lease", "Limiter", "NodeState",
    "Policy", "QueueFull", "Refused", "Request", "Scheduler", "SharedPool", "Simulation", "__version__", "balanced",
    "bounded", "drf", "fair_share", "fifo", "ordered_by", "partitioned", "rate_limited", "resource_managed",
    "simulate",
]
