import torch
import torch.distributed as dist

import tenon.torch  # noqa: F401

dist.init_process_group("tenon")
rank, size = dist.get_rank(), dist.get_world_size()
layer = torch.nn.Linear(8, 1)
model = torch.nn.parallel.DistributedDataParallel(layer)

# A rank's gradient is its input, and the ranks average them.
model(torch.full((1, 8), rank + 1.0)).sum().backward()
assert torch.equal(layer.weight.grad, torch.full((1, 8), (size + 1) / 2))

dist.barrier()
if rank == 0:
    print(size, "ranks have the right gradients")
dist.destroy_process_group()
