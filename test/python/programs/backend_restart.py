"""For torchrun. In the first attempt, rank 1 dies. In the second, the ranks make their groups several times."""

import os
import signal

import torch
import torch.distributed as dist

import tenon.torch  # noqa: F401

attempt = int(os.environ["TORCHELASTIC_RESTART_COUNT"])
for cycle in range(3):
    dist.init_process_group("tenon")
    group = dist.new_group()
    if (attempt, cycle, dist.get_rank()) == (0, 1, 1):
        os.kill(os.getpid(), signal.SIGKILL)
    total = torch.ones(1)
    dist.all_reduce(total, group=group)
    if dist.get_rank() == 0:
        print(f"attempt {attempt}, cycle {cycle}: {total.item():g}", flush=True)
    dist.destroy_process_group()
