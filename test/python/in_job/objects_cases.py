"""Collectives on pickled objects."""

import threading

import numpy as np
import pytest
from ranks import LARGE, last, rank, size, world

import tenon


class FailsToLoad:
    def __reduce__(self):
        return int, ("no number",)


def value_of(owner):
    return {"owner": owner, "text": "é" * 3000 * owner}


def test_a_broadcast_returns_the_roots_object():
    assert world.broadcast_object(value_of(rank), root=last) == value_of(last)
    assert world.broadcast_object() is None
    assert world.broadcast_object(np.ones(LARGE) if rank == 0 else threading.Lock()).sum() == LARGE


def test_objects_of_different_sizes_are_gathered_and_scattered():
    values = [value_of(other) for other in range(size)]
    assert world.allgather_object(values[rank]) == values
    assert world.gather_object(values[rank], last) == (values if rank == last else None)
    assert world.scatter_object(values if rank == last else None, last) == values[rank]


def test_a_dict_scatters_its_values_by_rank():
    assert world.scatter_object({other: str(other) for other in reversed(range(size))}) == str(rank)


def test_an_alltoall_of_objects_transposes():
    received = world.alltoall_object([(rank, value_of(other)) for other in range(size)])
    assert received == [(other, value_of(rank)) for other in range(size)]


def test_objects_are_combined_in_the_order_of_the_ranks():
    assert world.allreduce_object([rank]) == list(range(size))
    assert world.allreduce_object(rank, max) == last
    assert world.reduce_object(str(rank), lambda a, b: b + a, last) == ("210"[-size:] if rank == last else None)


def test_an_op_for_objects_is_a_function():
    for call in world.allreduce_object, world.reduce_object:
        with pytest.raises(tenon.UsageError, match="op is 'max'.*function"):
            call(1, "max")


@pytest.mark.parametrize(
    "call",
    [
        lambda value: world.broadcast_object(value, last),
        lambda value: world.scatter_object([value] * size, last),
        lambda value: world.alltoall_object([value] * size),
        world.allgather_object,
        world.gather_object,
        world.allreduce_object,
        world.reduce_object,
    ],
)
def test_an_object_that_cannot_be_pickled_raises_on_all_ranks(call):
    kind, message = (TypeError, "cannot pickle") if rank == last else (tenon.Error, f"rank {last} could not pickle")
    with pytest.raises(kind, match=message):
        call(threading.Lock() if rank == last else 1)
    assert world.allreduce_object(1) == size


def test_an_object_that_cannot_be_loaded_leaves_the_team_in_step():
    with pytest.raises(ValueError, match="no number"):
        world.allgather_object(FailsToLoad())
    assert world.allreduce_object(1) == size


@pytest.mark.parametrize("values", [None, [1] * (size + 1)])
def test_a_wrong_number_of_values_raises_on_all_ranks(values):
    with pytest.raises(tenon.Error, match="one value for each" if rank == 0 else "rank 0"):
        world.scatter_object(values)
    with pytest.raises(tenon.Error, match="one value for each" if rank == 0 else "rank 0"):
        world.alltoall_object(values if rank == 0 else [1] * size)


def test_a_root_outside_the_team_is_an_error():
    for call in world.broadcast_object, world.gather_object, world.scatter_object:
        with pytest.raises(tenon.UsageError, match="out of range"):
            call([1] * size, size)
