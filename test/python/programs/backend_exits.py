"""Ranks that leave through Python's own exit, in several states. It prints each state's name and exit statuses."""

import os
import sys
import tempfile
import threading

import torch
import torch.distributed as dist

import tenon.torch  # noqa: F401

LARGE = 1_000_000


def idle(rank):
    dist.barrier()


def with_unfinished_calls(rank):
    dist.all_reduce(torch.ones(LARGE), async_op=True).get_future().then(lambda future: future.value())
    dist.irecv(torch.ones(3), 1 - rank).get_future()


def with_a_waiting_thread(rank):
    work = dist.irecv(torch.ones(3), 1 - rank)
    threading.Thread(target=work.wait, daemon=True).start()
    dist.barrier()


def before_the_peer_has_the_result(rank):
    tensor = torch.full((LARGE,), rank)
    dist.broadcast(tensor, 0, async_op=rank == 0)
    assert not tensor.any()


def with_a_failure(rank):
    sys.exit(3) if rank == 0 else dist.barrier()


def with_a_failure_in_a_collective(rank):
    if rank == 0:
        dist.all_reduce(torch.ones(3), async_op=True)
        sys.exit(3)
    dist.recv(torch.ones(3), 0)


successes = idle, with_unfinished_calls, with_a_waiting_thread, before_the_peer_has_the_result
for state in *successes, with_a_failure, with_a_failure_in_a_collective:
    folder = tempfile.mkdtemp(dir=sys.argv[1])
    children = []
    for rank in range(2):
        children.append(os.fork())
        if children[-1] == 0:
            dist.init_process_group("tenon", f"file://{folder}/store", rank=rank, world_size=2)
            state(rank)
            sys.exit()
    print(state.__name__, *(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children), flush=True)
