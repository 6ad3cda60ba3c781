"""Symmetric arrays: views, puts, gets, atomics and signals."""

import gc

import numpy as np
import pytest
from ranks import DEADLINE, LARGE, assert_equal, last, left, needs_peers, numbered, rank, right, size, world

import tenon

ATOMIC_INTEGERS = ["int32", "uint32", "int64", "uint64"]


@pytest.mark.parametrize("shape", [5, (2, 3), [4], np.int64(2), np.array([2, 2]), (), 0, (3, 0)], ids=str)
def test_a_new_array_is_a_zeroed_numpy_view(shape):
    array = world.allocate(shape)
    assert array.local.dtype == np.float64
    assert array.local.flags.writeable
    assert_equal(array.local, np.zeros(shape))
    assert_equal(array.get(right), np.zeros(shape))


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "longdouble", "complex128", "S3", ">i4", "i2,f8"])
def test_a_put_of_any_dtype_is_there_after_a_barrier(dtype):
    array = world.allocate(4, dtype)
    array.put(right, 1, numbered(rank, 3, dtype))
    world.barrier()
    assert_equal(array.local[1:], numbered(left, 3, dtype))
    assert_equal(array.get(right, 1), numbered(rank, 3, dtype))


def test_a_dtype_with_axes_adds_them_to_the_shape():
    assert world.allocate(2, (float, 3)).local.shape == np.zeros(2, (float, 3)).shape


def test_a_get_takes_a_count_or_fills_out():
    array = world.allocate((2, LARGE), np.int64)
    array.local.flat = numbered(rank, 2 * LARGE)
    world.barrier()
    theirs = numbered(right, 2 * LARGE)
    assert_equal(array.get(right), theirs.reshape(2, LARGE))
    assert_equal(array.get(right, (1, 2), count=3), theirs[LARGE + 2 :][:3])
    assert_equal(array.get(right, 2 * LARGE), [])
    out = np.empty(2, np.int64)
    assert array.get(right, 7, out=out) is out
    assert_equal(out, theirs[7:9])


def test_a_put_takes_a_number_or_a_strided_array():
    array = world.allocate((2, 2), np.float32)
    array.put(right, (0, 0), 3)
    array.put(right, 1, 0.1)
    array.put(right, (1, 0), np.arange(4, dtype=np.float32)[::2])
    world.barrier()
    assert_equal(array.local, np.float32([[3, 0.1], [0, 2]]))


def test_local_can_be_changed_and_not_replaced():
    array = world.allocate(2)
    array.local += 2
    with pytest.raises(AttributeError, match=r"local\[\.\.\.\] ="):
        array.local = np.ones(2)
    assert_equal(array.get(rank), [2, 2])


def test_local_is_an_array_for_collectives():
    array = world.allocate(LARGE)
    array.local[:] = 1
    assert (world.allreduce(array.local) == size).all()


@pytest.mark.parametrize("order", [world.runtime.flush, lambda: world.runtime.flush(right), world.runtime.fence])
def test_a_message_after_a_flush_or_a_fence_finds_the_put_done(order):
    array = world.allocate(LARGE)
    array.put(right, 0, np.ones(LARGE))
    order()
    world.send_receive(right, b"", left, bytearray())
    assert array.local.all()


@pytest.mark.parametrize("dtype", [*ATOMIC_INTEGERS, "float32", "float64"])
def test_no_addition_is_lost(dtype):
    counters = world.allocate(2, dtype)
    tickets = []
    for _ in range(20):
        assert counters.add(last, 0, 2) is None
        tickets.append(counters.fetch_add(last, 1, np.int8(1)))
    world.barrier()
    assert_equal(counters.get(last), [40 * size, 20 * size])
    assert sorted(world.allreduce_object(tickets)) == list(range(20 * size))


@pytest.mark.parametrize("dtype", ATOMIC_INTEGERS)
def test_each_atomic_returns_the_old_value_and_spares_its_neighbours(dtype):
    words, limits = world.allocate(3, dtype), np.iinfo(dtype)
    assert words.exchange(right, 1, 0b1100) == 0
    assert words.fetch_and(right, 1, 0b0110) == 0b1100
    assert words.fetch_or(right, 1, 0b0101) == 0b0100
    assert words.fetch_xor(right, 1, 0b0011) == 0b0101
    assert words.compare_exchange(right, 1, expected=1, desired=9) == 0b0110
    assert words.compare_exchange(right, 1, expected=0b0110, desired=limits.max) == 0b0110
    assert words.fetch_add(right, 1, 1) == limits.max
    assert_equal(words.get(right), [0, limits.min, 0])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floats_are_exchanged_by_their_bits(dtype):
    number = world.allocate(1, dtype)
    assert number.exchange(right, 0, 0.1) == 0
    seen = number.fetch_add(right, 0, 0)
    assert number.compare_exchange(right, 0, seen, -np.inf) == seen == np.array(0.1, dtype)
    assert number.get(right) == -np.inf


@pytest.mark.parametrize(("op", "expected"), [("set", 5), ("add", 6)])
def test_a_rank_that_sees_the_signal_sees_the_data(op, expected):
    data, signals = world.allocate(LARGE, np.int64), world.allocate((2, 2), np.uint64)
    signals.exchange(right, (1, 0), 1)
    data.put_signal(right, 0, numbered(rank, LARGE), signals, (1, 0), 5, op)
    assert signals.wait_until((1, 0), lambda value: value > 1, timeout=DEADLINE) == expected
    assert_equal(data.local, numbered(left, LARGE))


def test_wait_until_times_out_and_passes_on_an_exception():
    flags = world.allocate(1, np.int32)
    flags.local[0] = -3
    assert flags.wait_until(0, lambda value: value == -3, timeout=0) == -3
    for timeout in 0, 0.02:
        with pytest.raises(tenon.Timeout, match="element 0 at -3"):
            flags.wait_until(0, lambda value: value > 0, timeout)
    with pytest.raises(ZeroDivisionError):
        flags.wait_until(0, lambda value: value / 0)


def test_a_view_keeps_its_array_alive():
    view = world.allocate(LARGE).local[1::2]
    view[:] = 7
    gc.collect()
    for _ in range(3):
        world.barrier()
        world.allocate(LARGE).local[:] = 1
    assert (view == 7).all()


def test_dropped_arrays_give_their_memory_back():
    addresses = set()
    for _ in range(40):
        addresses.add(world.allocate(LARGE).local.ctypes.data)
        world.barrier()
    assert len(addresses) < 20


def test_too_large_an_array_is_a_memory_error_and_the_job_goes_on():
    with pytest.raises(tenon.OutOfMemory):
        world.allocate(1 << 50)
    with pytest.raises((tenon.OutOfMemory, tenon.UsageError)):
        world.allocate(1 << 62)
    assert world.allocate(1).local == 0


@needs_peers
def test_ranks_that_ask_for_different_arrays_all_raise():
    with pytest.raises(tenon.UsageError):
        world.allocate(1 + rank)
    with pytest.raises(tenon.UsageError):
        world.allocate(1, "int64" if rank == last else "float64")


@pytest.mark.parametrize(("shape", "dtype"), [(-1, float), ((-1, -1), float), ((1 << 40,) * 2, float), (1, object)])
def test_an_impossible_array_is_refused(shape, dtype):
    with pytest.raises(tenon.UsageError, match="shape|objects"):
        world.allocate(shape, dtype)


WRONG_CALLS = [
    ("int32", "rank", lambda array: array.put(size, 0, 1)),
    ("int32", "rank", lambda array: array.fetch_add(-1, 0, 1)),
    ("int32", "index -1 is out of range", lambda array: array.put(0, -1, 1)),
    ("int32", r"index \(0, 2\) is out of range.*\(2, 2\)", lambda array: array.add(0, (0, 2), 1)),
    ("int32", r"index \(1,\)", lambda array: array.get(0, (1,))),
    ("int32", "4 elements", lambda array: array.add(0, 4, 1)),
    ("int32", "4 elements", lambda array: array.wait_until(4, bool)),
    ("int32", "4 elements", lambda array: array.put(0, 3, np.ones(2, np.int32))),
    ("int32", "4 elements", lambda array: array.get(0, 3, 2)),
    ("int32", "count is -1", lambda array: array.get(0, 0, -1)),
    ("int32", "not both", lambda array: array.get(0, 0, 1, out=np.empty(1, np.int32))),
    ("int32", "data has int64, and the symmetric array has int32", lambda array: array.put(0, 0, np.ones(1, int))),
    ("int32", "out has float32", lambda array: array.get(0, out=np.ones(1, np.float32))),
    ("int32", "type is list", lambda array: array.put(0, 0, [1])),
    ("int32", "1.5 does not fit", lambda array: array.put(0, 0, 1.5)),
    ("int32", "2147483648 does not fit", lambda array: array.add(0, 0, 2**31)),
    ("uint32", "-1 does not fit", lambda array: array.exchange(0, 0, -1)),
    ("float32", r"1e\+300 does not fit", lambda array: array.put(0, 0, 1e300)),
    ("float64", "does not fit", lambda array: array.add(0, 0, 10**400)),
    ("float64", "1j does not fit", lambda array: array.put(0, 0, 1j)),
    ("S3", "12345 does not fit", lambda array: array.put(0, 0, 12345)),
    ("int32", "takes a number", lambda array: array.add(0, 0, "1")),
    ("int32", "takes a number", lambda array: array.add(0, 0, np.ones(2, np.int32))),
    ("int16", "32 or 64 bits.*int16", lambda array: array.add(0, 0, 1)),
    ("int8", "32 or 64 bits.*int8", lambda array: array.wait_until(0, bool)),
    ("float64", "needs integers of", lambda array: array.fetch_or(0, 0, 1)),
    ("float64", "needs integers of", lambda array: array.put_signal(0, 0, 1.0, array, 1)),
    ("int64", "'set' or 'add'", lambda array: array.put_signal(0, 0, 1, array, 1, op="or")),
    ("int64", "negative", lambda array: array.wait_until(0, bool, timeout=-1)),
]


@pytest.mark.parametrize(("dtype", "message", "call"), WRONG_CALLS)
def test_a_wrong_call_is_a_clear_error_and_changes_nothing(dtype, message, call):
    array = world.allocate((2, 2), dtype)
    with pytest.raises(tenon.UsageError, match=message):
        call(array)
    world.barrier()
    assert not any(array.local.tobytes())
