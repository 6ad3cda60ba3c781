"""Importing this starts the backend on the job's ranks, and a group of Gloo's as the reference."""

from datetime import timedelta

import pytest
import torch
import torch.distributed as dist

import tenon.torch  # noqa: F401

TIMEOUT = timedelta(seconds=60)

dist.init_process_group("tenon", timeout=TIMEOUT)
TENON = dist.group.WORLD
GLOO = dist.new_group(backend="gloo", timeout=TIMEOUT)
RANK = dist.get_rank()
SIZE = dist.get_world_size()
RANKS = range(SIZE)
LAST = SIZE - 1
NEXT = (RANK + 1) % SIZE
PREVIOUS = (RANK - 1) % SIZE

needs_peers = pytest.mark.skipif(SIZE == 1, reason="it needs several ranks")


def data(shape=(4, 3), dtype=torch.float32, rank=RANK, seed=0):
    """A rank's input. The numbers are so small that reductions are exact in any order."""
    generator = torch.Generator().manual_seed(1000 * seed + rank)
    low = -3 if dtype.is_signed else 0
    real, imaginary = torch.randint(low, 2 if dtype == torch.bool else 4, (2, *shape), generator=generator)
    return (real + 1j * imaginary if dtype.is_complex else real).to(dtype)


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def assert_same_as_gloo(call):
    """`call(group)` returns tensors, in any nesting of lists and dictionaries."""
    assert_equal(call(TENON), call(GLOO))
