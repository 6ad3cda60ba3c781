"""What the package's cases know about their job, and the ways in which they wait for each other."""

import time

import numpy as np
import pytest

import tenon

world = tenon.world()
rank, size = world.rank, world.size
last = size - 1
left, right = (rank - 1) % size, (rank + 1) % size

LARGE = 1 << 18  # so many doubles wait for their receive
DEADLINE = 60

needs_peers = pytest.mark.skipif(size == 1, reason="it needs several ranks")

_RELEASE_TAG = 999


def wait_for(condition):
    began = time.monotonic()
    while not condition():
        assert time.monotonic() - began < DEADLINE
        time.sleep(0.001)


def stay_behind():
    """Holds this rank until rank 0 calls `release`."""
    world.receive(0, bytearray(), _RELEASE_TAG)


def release():
    for other in range(1, size):
        world.send(other, b"", _RELEASE_TAG)


def numbered(owner, count, dtype=np.int64):
    """Elements that tell their rank and their place."""
    return (100 * owner + np.arange(count)).astype(dtype)


def assert_equal(actual, expected, note=""):
    assert np.shape(actual) == np.shape(expected), note
    assert np.array_equal(actual, expected), f"{note}\n{actual}\n{expected}"
