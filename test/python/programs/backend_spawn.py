"""Starts its own ranks, as PyTorch's tutorials do. Its argument is a file for the rendezvous."""

import sys

import torch
import torch.distributed as dist

import tenon.torch  # noqa: F401


def main(rank, file):
    dist.init_process_group("tenon", f"file://{file}", rank=rank, world_size=2)
    total = torch.tensor([1 + rank])
    dist.all_reduce(total)
    if rank == 0:
        print("total:", total.item())


if __name__ == "__main__":
    torch.multiprocessing.spawn(main, [sys.argv[1]], nprocs=2)
