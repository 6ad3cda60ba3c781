"""Importing this adds the backend "tenon" to torch.distributed, for tensors on the CPU.

import tenon.torch
torch.distributed.init_process_group("tenon")
"""

from tenon.torch._groups import team_of
from tenon.torch.pacing import PacedModel, pace

__all__ = ["PacedModel", "pace", "team_of"]
