"""Teams, collectives, messages and symmetric arrays for jobs of many processes.

    import numpy as np
    import tenon

    world = tenon.world()
    total = world.allreduce(np.ones(3))

`import tenon.torch` adds the backend "tenon" to torch.distributed.
"""

from tenon.errors import (
    Cancelled,
    DtypeError,
    Error,
    OutOfMemory,
    PeerFailed,
    SettingError,
    StagingFailed,
    Stalled,
    Timeout,
    UsageError,
)
from tenon.future import Future
from tenon.messages import ANY_RANK, ANY_TAG, Status
from tenon.runtime import Runtime, world
from tenon.staging import build_key, build_once
from tenon.symmetric import Symmetric
from tenon.team import Team

__all__ = [
    "ANY_RANK",
    "ANY_TAG",
    "Cancelled",
    "DtypeError",
    "Error",
    "Future",
    "OutOfMemory",
    "PeerFailed",
    "Runtime",
    "SettingError",
    "StagingFailed",
    "Stalled",
    "Status",
    "Symmetric",
    "Team",
    "Timeout",
    "UsageError",
    "build_key",
    "build_once",
    "world",
]
