"""An ordinary training script, which ends without destroy_process_group.

Its arguments are STEPS [--ddp]. DistributedDataParallel is optional because it doubles the time for imports.
"""

import sys

import torch
import torch.distributed as dist

import tenon.torch

dist.init_process_group("tenon")
uses_ddp = "--ddp" in sys.argv
torch.manual_seed(0)
model = torch.nn.Linear(8, 1)
if uses_ddp:
    model = torch.nn.parallel.DistributedDataParallel(model)
for _ in range(int(sys.argv[1])):
    model(torch.randn(4, 8) + 0.1 * dist.get_rank()).square().mean().backward()
    with torch.no_grad():
        for parameter in model.parameters():
            if not uses_ddp:
                dist.all_reduce(parameter.grad, dist.ReduceOp.AVG)
            parameter -= 0.1 * parameter.grad
    model.zero_grad()
    dist.barrier()
if dist.get_rank() == 0:
    print("barrier:", tenon.torch.team_of().selected("barrier"))
