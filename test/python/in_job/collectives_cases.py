"""Each collective on arrays, blocking and asynchronous, against NumPy."""

import functools

import numpy as np
import pytest
from ranks import LARGE, assert_equal, last, needs_peers, numbered, rank, size, world

import tenon

UFUNCS = {
    "sum": np.add,
    "product": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "bit_and": np.bitwise_and,
    "bit_or": np.bitwise_or,
    "bit_xor": np.bitwise_xor,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
}
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "float32", "float64", "longdouble"]
OPS_OF = {
    **dict.fromkeys(INTEGERS, list(UFUNCS)),
    **dict.fromkeys(FLOATS, ["sum", "product", "min", "max"]),
    **dict.fromkeys(["complex64", "complex128"], ["sum", "product"]),
    "bool": ["logical_and", "logical_or", "logical_xor"],
}
COUNTS = [other + 1 if other != 1 else 0 for other in range(size)]
TOTAL = size * (size + 1) // 2


class Waiting:
    """Makes each call through its `_async` form."""

    def __getattr__(self, name):
        return lambda *arguments, **keywords: getattr(world, f"{name}_async")(*arguments, **keywords).result()


@pytest.fixture(params=[world, Waiting()], ids=["blocking", "async"])
def team(request):
    return request.param


def random_parts(random, dtype, count):
    """One row for each rank. Floats are small whole numbers, so that the order of a reduction does not matter."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        whole_range = random.integers(limits.min, limits.max, (size, count), dtype, endpoint=True)
        return whole_range * (random.random((size, count)) < 0.8)
    parts = random.integers(-4, 5, (size, count))
    return (parts + 1j * parts[::-1] if dtype.kind == "c" else parts).astype(dtype)


def combined(op, parts):
    return functools.reduce(UFUNCS[op], parts).astype(parts.dtype)


def test_a_barrier_returns_nothing(team):
    assert team.barrier() is None


@pytest.mark.parametrize("dtype", OPS_OF)
def test_every_reduction_of_a_dtype_equals_numpys(dtype):
    for op in OPS_OF[dtype]:
        parts = random_parts(np.random.default_rng(1), dtype, 37)
        result, expected = world.allreduce(parts[rank].copy(), op), combined(op, parts)
        if op.startswith("logical") and size == 1:  # as in MPI, one rank's values are only copied
            result, expected = result != 0, expected != 0
        assert_equal(result, expected, op)


def test_random_reductions_equal_numpys(team):
    random = np.random.default_rng(2)
    for _ in range(60):
        dtype = random.choice(list(OPS_OF))
        op = str(random.choice([op for op in OPS_OF[dtype] if dtype == "bool" or not op.startswith("logical")]))
        block, root = int(2 ** random.uniform(0, 15)) - 1, random.integers(size)
        parts = random_parts(random, dtype, size * block)
        own, total, note = parts[rank], combined(op, parts), f"{op} of {size} * {block} {dtype}"
        assert_equal(team.allreduce(own, op, out=np.empty_like(own)), total, note)
        assert_equal(team.reduce(own.copy(), op, root), total if rank == root else own, note)
        assert_equal(team.reduce_scatter(own, np.empty(block, dtype), op), total.reshape(size, block)[rank], note)
        assert_equal(team.inclusive_scan(own.copy(), op), combined(op, parts[: rank + 1]), note)
        before = team.exclusive_scan(own.copy(), op)
        assert_equal(UFUNCS[op](before, own), combined(op, parts[: rank + 1]), note)


def test_random_blocks_arrive_where_they_belong(team):
    random = np.random.default_rng(3)
    for _ in range(25):
        dtype = np.dtype(random.choice([*OPS_OF, "S3", "U2", ">i4", "i2,f8"]))
        counts = (2 ** random.uniform(0, 13, (size, size))).astype(int) - 1
        blocks = [[random.bytes(count * dtype.itemsize) for count in row] for row in counts]
        sent = np.frombuffer(b"".join(blocks[rank]), dtype)
        out = np.empty(counts[:, rank].sum(), dtype)
        team.alltoall(sent, out, counts=counts[rank], out_counts=counts[:, rank])
        assert out.tobytes() == b"".join(row[rank] for row in blocks), dtype
        out = team.allgather(sent, np.empty(counts.sum(), dtype), counts=counts.sum(axis=1))
        assert out.tobytes() == b"".join(b"".join(row) for row in blocks), dtype


def test_an_allreduce_sums_in_place_by_default(team):
    data = np.full((2, 3), rank + 1.0)
    assert team.allreduce(data) is data
    assert_equal(data, np.full((2, 3), TOTAL))


def test_a_call_with_out_leaves_its_data_alone(team):
    data = np.full(LARGE, rank + 1.0)
    for call in team.allreduce, team.reduce, team.inclusive_scan, team.exclusive_scan:
        out = np.zeros(LARGE)
        assert call(data=data, op="sum", out=out) is out
        assert (data == rank + 1).all()


def test_an_array_without_axes_is_one_element(team):
    assert team.allreduce(np.array(rank + 1)) == TOTAL


def test_every_rank_gets_the_same_bits(team):
    total = team.allreduce(np.random.default_rng(rank).normal(size=5000).astype(np.float32))
    assert len(set(world.allgather_object(total.tobytes()))) == 1


def test_float16_is_rounded_and_overflows_as_in_numpy():
    parts = np.zeros((size, 4), np.float16)
    parts[0], parts[last] = [2048, 65504, 6e-8, np.nan], [3, 65504, 6e-8, 1]
    with np.errstate(over="ignore"):
        assert np.array_equal(world.allreduce(parts[rank].copy()), combined("sum", parts), equal_nan=True)


def test_a_broadcast_comes_from_any_root(team):
    for root in range(size):
        assert_equal(team.broadcast(numbered(rank, 5), root=root), numbered(root, 5))
    assert_equal(team.broadcast(numbered(rank, LARGE)), numbered(0, LARGE))


def test_an_exclusive_scan_gives_rank_0_the_identity(team):
    assert team.exclusive_scan(np.array([2])) == 2 * rank
    assert team.exclusive_scan(np.array([2.0]), "product") == 2**rank


@pytest.mark.parametrize("counts", [None, COUNTS])
def test_gather_and_scatter_need_the_whole_array_only_on_the_root(team, counts):
    blocks = [numbered(other, count) for other, count in enumerate(counts or [2] * size)]
    whole = np.concatenate(blocks)
    gathered = team.gather(blocks[rank], np.empty_like(whole) if rank == last else None, last, counts=counts)
    assert_equal(gathered, whole if rank == last else None)
    assert_equal(team.scatter(gathered, np.empty_like(blocks[rank]), last, counts=counts), blocks[rank])


def test_an_allgather_fills_the_rows_of_a_matrix(team):
    out = team.allgather(numbered(rank, 3), np.empty((size, 3), np.int64))
    assert_equal(out, [numbered(other, 3) for other in range(size)])


def test_an_allgather_takes_its_own_row_as_data(team):
    matrix = np.full((size, 3), rank)
    assert_equal(team.allgather(matrix[rank], matrix), [[other] * 3 for other in range(size)])


def test_an_alltoall_transposes(team):
    assert_equal(team.alltoall(numbered(rank, size), np.empty(size, np.int64)), 100 * np.arange(size) + rank)


def test_many_calls_can_be_under_way_at_once():
    futures = [world.allreduce_async(np.full(1 + index**2, index)) for index in range(50)]
    for index, future in reversed(list(enumerate(futures))):
        assert (future.result() == size * index).all()


def test_named_calls_may_begin_in_any_order():
    arrays = {name: np.full(1000, ord(name) + rank) for name in np.random.default_rng(rank).permutation(list("abcde"))}
    futures = [world.allreduce_async(data, "max", name=name, priority=ord(name)) for name, data in arrays.items()]
    futures.insert(0, world.broadcast_async(numbered(rank, 3), last, name="weights"))
    assert_equal(futures[0].result(), numbered(last, 3))
    for future, (name, data) in zip(futures[1:], arrays.items(), strict=True):
        assert future.result() is data
        assert (data == ord(name) + last).all()


def test_a_named_allreduce_refuses_out():
    with pytest.raises(tenon.UsageError, match="in place"):
        world.allreduce_async(np.ones(1), out=np.ones(1), name="a")


WRONG_CALLS = {
    "op is 'mean'.*'sum'": lambda team: team.allreduce(np.ones(size), "mean"),
    "op is <built-in function max>": lambda team: team.allreduce(np.ones(size), max),
    "no reduction 'bit_or' of float64": lambda team: team.allreduce(np.ones(size), "bit_or"),
    "no reduction 'min' of complex128": lambda team: team.allreduce(np.ones(size, complex), "min"),
    "no reduction 'sum' of opaque": lambda team: team.allreduce(np.ones(size, ">f8")),
    "data has float64, and out has float32": lambda team: team.allreduce(np.ones(size), out=np.ones(size, "f4")),
    "its type is list": lambda team: team.allreduce([1.0]),
    "read-only": lambda team: team.allreduce(np.broadcast_to(1.0, size)),
    "allreduce": lambda team: team.allreduce(np.ones(size), out=np.ones(size + 1)),
    "out of range": lambda team: team.broadcast(np.ones(1), size),
    "root is 'first'": lambda team: team.broadcast(np.ones(1), "first"),
    "allgather": lambda team: team.allgather(np.ones(2), np.ones(2 * size + 1)),
    "none negative": lambda team: team.allgather(np.ones(1), np.ones(size), counts=[-1] * size),
    "count": lambda team: team.allgather(np.ones(1), np.ones(size), counts=[1] * (size + 1)),
    "alltoall": lambda team: team.alltoall(np.ones(size), np.ones(size), counts=[1] * size),
}


@pytest.mark.parametrize("message", WRONG_CALLS)
def test_a_wrong_call_says_what_is_wrong_and_the_team_goes_on(team, message):
    with pytest.raises(tenon.UsageError, match=message):
        WRONG_CALLS[message](team)
    assert team.allreduce(np.ones(1)) == size


@needs_peers
@pytest.mark.parametrize("message", WRONG_CALLS)
def test_a_call_that_is_wrong_on_one_rank_raises_on_all(team, message):
    with pytest.raises(tenon.UsageError):
        WRONG_CALLS[message](team) if rank == last else team.allreduce(np.ones(size))
    assert team.allreduce(np.ones(1)) == size


@needs_peers
def test_a_wrong_asynchronous_call_returns_at_once_and_raises_in_its_future():
    if rank == 0:
        future = world.allreduce_async([1.0])
        world.send(last, b"go")
    else:
        if rank == last:
            world.receive(0, bytearray(2))
        future = world.allreduce_async(np.ones(1))
    with pytest.raises(tenon.DtypeError if rank == 0 else tenon.UsageError, match="must be an array"):
        future.result()
    assert world.allreduce(np.ones(1)) == size


@needs_peers
@pytest.mark.parametrize(
    "odd", [(np.ones(2), "sum"), (np.ones(LARGE), "sum"), (np.ones(1, int), "sum"), (np.ones(1), "max")]
)
def test_ranks_that_disagree_all_raise(team, odd):
    with pytest.raises(tenon.UsageError, match="allreduce"):
        team.allreduce(*odd) if rank == last else team.allreduce(np.ones(1))
    assert team.allreduce(np.ones(1)) == size


def test_arrays_that_partly_overlap_are_refused(team):
    data = np.ones(9)
    with pytest.raises(tenon.UsageError, match="overlap"):
        team.allreduce(data[:8], out=data[1:])
