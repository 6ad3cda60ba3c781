"""The backend's collectives, compared with Gloo's."""

import functools
import random

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
import torch.distributed.nn.functional as differentiable
from backend_calls import (
    COLLECTIVES,
    MOVES,
    REDUCTIONS,
    Call,
    all_gather_single,
    all_reduce,
    at_odd_offset,
    begin,
    broadcast,
    gather,
    reduce,
    reduce_scatter_single,
    result_of,
    scatter,
    transposed,
    with_gaps,
)
from backend_groups import GLOO, LAST, RANK, RANKS, SIZE, TENON, assert_equal, assert_same_as_gloo, data
from torch.distributed import ReduceOp

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:ComplexHalf")

INTEGERS = [torch.int8, torch.uint8, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
COMPLEX = [torch.complex64, torch.complex128]
UNSIGNED = [torch.uint16, torch.uint32, torch.uint64]
FLOAT8 = [torch.float8_e4m3fn, torch.float8_e5m2]
ARITHMETIC = [ReduceOp.SUM, ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX]
BITWISE = [ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR]


def each_tensor(function, nested):
    if isinstance(nested, list):
        return [each_tensor(function, item) for item in nested]
    return None if nested is None else function(nested)


def leaf_with_grad(tensor):
    return tensor.requires_grad_()


def inference_tensor(tensor):
    with torch.inference_mode():
        return tensor.clone()


@pytest.mark.parametrize("collective", COLLECTIVES)
@pytest.mark.parametrize("is_async", [False, True])
def test_a_collective_gives_gloos_result_at_any_size(collective, is_async):
    for shape in (), (1,), (4, 3), (70_001,):
        assert_same_as_gloo(functools.partial(result_of, collective, is_async=is_async, shape=shape))


@pytest.mark.parametrize("collective", COLLECTIVES)
def test_a_collective_takes_empty_tensors(collective):
    for shape in (0,), (0, 3), (3, 0):
        assert_equal(result_of(collective, TENON, shape=shape), collective(Call(shape))[2])


@pytest.mark.parametrize("collective", [broadcast, reduce, gather, scatter])
def test_any_rank_can_be_the_root(collective):
    for root in RANKS:
        assert_same_as_gloo(functools.partial(result_of, collective, root=root))


@pytest.mark.parametrize("collective", REDUCTIONS)
def test_each_reduction_of_each_dtype_gives_gloos_result(collective):
    pairs = [(dtype, op) for dtype in INTEGERS + FLOATS for op in ARITHMETIC]
    pairs += [(dtype, op) for dtype in [*INTEGERS, torch.bool] for op in BITWISE]
    pairs += [(torch.bool, op) for op in ARITHMETIC]
    for dtype, op in pairs:
        assert_same_as_gloo(functools.partial(result_of, collective, shape=(37,), dtype=dtype, op=op))


@pytest.mark.parametrize("collective", REDUCTIONS)
def test_dtypes_that_gloo_lacks_are_reduced_like_wider_ones(collective):
    pairs = [(dtype, op) for dtype in [torch.int16, *UNSIGNED] for op in ARITHMETIC + BITWISE]
    pairs += [(dtype, op) for dtype in FLOAT8 for op in ARITHMETIC]
    pairs += [(dtype, ReduceOp.SUM) for dtype in [*COMPLEX, torch.complex32]]
    for dtype, op in pairs:
        wide = torch.complex64 if dtype.is_complex else torch.float32 if dtype in FLOAT8 else torch.int64
        widened = functools.partial(torch.Tensor.to, dtype=wide)
        narrowed = functools.partial(torch.Tensor.to, dtype=dtype)
        actual = result_of(collective, TENON, dtype=dtype, op=op)
        if dtype.is_complex:
            parts = [result_of(collective, GLOO, dtype=dtype, layout=part) for part in (real_part, imaginary_part)]
            assert_equal([each_tensor(part, actual) for part in (real_part, imaginary_part)], parts)
        else:
            expected = result_of(collective, GLOO, dtype=dtype, op=op, layout=widened)
            assert_equal(each_tensor(widened, actual), each_tensor(widened, each_tensor(narrowed, expected)))


def real_part(tensor):
    return tensor.to(torch.complex64).real.contiguous()


def imaginary_part(tensor):
    return tensor.to(torch.complex64).imag.contiguous()


def as_bytes(tensor):
    return tensor.view(torch.uint8)


@pytest.mark.parametrize("collective", MOVES)
def test_any_dtype_is_moved_as_gloo_moves_its_bytes(collective):
    for dtype in [torch.bool, torch.int16, torch.complex32, *INTEGERS, *FLOATS, *COMPLEX, *UNSIGNED, *FLOAT8]:
        expected = result_of(collective, GLOO, dtype=dtype, layout=as_bytes)
        assert_equal(each_tensor(as_bytes, result_of(collective, TENON, dtype=dtype)), expected)


def outputs_only(collective, results):
    return results[0] if collective is reduce_scatter_single else results


@pytest.mark.parametrize("collective", REDUCTIONS)
@pytest.mark.parametrize("is_async", [False, True])
def test_avg_divides_the_sum_and_premul_sum_scales_each_input(collective, is_async):
    def check(op, dtype, of_sum, **options):
        actual = outputs_only(collective, result_of(collective, TENON, is_async, op=op, dtype=dtype, **options))
        sums = outputs_only(collective, result_of(collective, GLOO, dtype=dtype))
        assert_equal(actual, each_tensor(of_sum, sums))

    for dtype in FLOATS:
        check(ReduceOp.AVG, dtype, lambda total: total / SIZE)
        check(dist._make_nccl_premul_sum(0.5), dtype, lambda total: total / 2)
    check(ReduceOp.AVG, torch.float32, lambda total: total / SIZE, layout=transposed)
    check(ReduceOp.AVG, torch.int64, lambda total: total.div(SIZE, rounding_mode="trunc"))
    check(dist._make_nccl_premul_sum(torch.tensor([3.0])), torch.float32, lambda total: total * 3)


@pytest.mark.parametrize("dtype", FLOATS)
def test_all_ranks_get_the_same_bits_of_a_sum_that_rounds(dtype):
    for count in 5, 3000, 300_000:
        own = torch.randn(count, generator=torch.Generator().manual_seed(RANK)).to(dtype)
        total, exact = own.clone(), own.double().clone()
        dist.all_reduce(total)
        dist.all_reduce(exact, group=GLOO)
        torch.testing.assert_close(total.double(), exact, rtol=0, atol=16 * torch.finfo(dtype).eps)
        first = total.clone()
        dist.broadcast(first, 0, group=GLOO)
        assert_equal(total, first)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_sum_keeps_infinities_and_nans(dtype):
    def call(group):
        tensor = torch.tensor([torch.inf, -torch.inf, torch.nan] * 11 if RANK == LAST else [1.0] * 33, dtype=dtype)
        dist.all_reduce(tensor, group=group)
        return tensor.nan_to_num(nan=7)

    assert_same_as_gloo(call)


@pytest.mark.parametrize("collective", COLLECTIVES)
def test_the_result_does_not_depend_on_how_tensors_are_stored(collective):
    expected = result_of(collective, GLOO)
    for layout in transposed, with_gaps, at_odd_offset, leaf_with_grad, inference_tensor:
        for is_async in False, True:
            assert_equal(result_of(collective, TENON, is_async, layout=layout), expected)
    with torch.inference_mode():
        assert_equal(result_of(collective, TENON, True, layout=transposed), expected)


def test_a_conjugate_or_negated_input_counts_with_its_values():
    """PyTorch's dispatcher gives any backend a copy of such a view, so it cannot be an output."""
    for view in torch.conj, torch._neg_view:
        gathered = torch.empty(SIZE, 4, 3, dtype=torch.complex64)
        TENON._allgather_base(gathered, view(data(dtype=torch.complex64))).wait()
        assert_equal(gathered, torch.stack([view(data(dtype=torch.complex64, rank=rank)) for rank in RANKS]))


def test_the_gaps_of_a_strided_output_stay_as_they_are():
    whole = data((4, 2))
    dist.all_reduce(whole[:, 0])
    assert_equal(whole[:, 0], sum(data((4, 2), rank=rank) for rank in RANKS)[:, 0])
    assert_equal(whole[:, 1], data((4, 2))[:, 1])


def test_a_copy_on_write_tensor_does_not_change_its_twin():
    original = data()
    dist.all_reduce(torch._lazy_clone(original))
    assert_equal(original, data())


def test_reduce_leaves_the_other_ranks_inputs_alone():
    tensor = data()
    dist.reduce(tensor, LAST, ReduceOp.AVG)
    if RANK != LAST:
        assert_equal(tensor, data())


@pytest.mark.parametrize("count", [6, 50_000])
@pytest.mark.parametrize("is_async", [False, True])
def test_an_input_may_overlap_the_output(count, is_async):
    def check(function, arguments_in):
        whole = data((SIZE * count + 1,))
        output, source = arguments_in(whole)
        expected = output.clone()
        function(expected, source.clone(), group=GLOO)
        work = function(output, source, async_op=is_async)
        assert not is_async or work.wait()
        assert_equal(output, expected)

    for start in RANK * count, 0, 1, LAST * count:
        part = slice(start, start + count)
        check(dist.all_gather_single, lambda whole, part=part: (whole[:-1], whole[part]))
        check(dist.reduce_scatter_single, lambda whole, part=part: (whole[part], whole[:-1]))
    check(dist.all_to_all_single, lambda whole: (whole[:-1], whole[:-1]))
    check(dist.all_to_all_single, lambda whole: (whole[1:], whole[:-1]))


def test_lists_may_hold_tensors_of_unequal_sizes():
    gathered = [torch.empty(rank, 2) for rank in RANKS]
    dist.all_gather(gathered, data((RANK, 2)))
    assert_equal(gathered, [data((rank, 2), rank=rank) for rank in RANKS])

    output = torch.empty(RANK, 2)
    dist.reduce_scatter(output, [data((rank, 2)) for rank in RANKS], ReduceOp.AVG)
    assert_equal(output, sum(data((RANK, 2), rank=rank) for rank in RANKS) / SIZE)

    received = [torch.empty(rank + 2 * RANK) for rank in RANKS]
    dist.all_to_all(received, [data((RANK + 2 * rank,)) for rank in RANKS])
    assert_equal(received, [data((rank + 2 * RANK,), rank=rank) for rank in RANKS])


def test_the_single_forms_take_a_stacked_tensor():
    stacked = torch.empty(SIZE, 4, 3)
    dist.all_gather_single(stacked, data())
    assert_equal(stacked, torch.stack([data(rank=rank) for rank in RANKS]))
    output = torch.empty(4, 3)
    dist.reduce_scatter_single(output, stacked)
    assert_equal(output, SIZE * data())


def test_all_gather_coalesced_takes_a_mix_of_dtypes_where_gloo_does():
    def call(group):
        inputs = [data(), data((2,), torch.int64)]
        outputs = [[torch.zeros_like(tensor) for tensor in inputs] for _ in RANKS]
        try:
            dist.all_gather_coalesced(outputs, inputs, group=group)
        except ValueError:
            return []
        return outputs

    assert_same_as_gloo(call)


@pytest.mark.parametrize("collective", [all_reduce, all_gather_single, reduce_scatter_single])
@pytest.mark.parametrize("is_async", [False, True])
def test_the_coalescing_manager_gives_gloos_results(collective, is_async):
    def call(group):
        with dist._coalescing_manager(group, async_ops=is_async) as manager:
            results = [result_of(collective, group, shape=(count,), seed=count) for count in (1, 40_000, 5)]
        manager.wait()
        return results

    assert_same_as_gloo(call)


def test_collectives_of_objects_give_gloos_results():
    def call(group):
        own = {"rank": RANK, "text": "x" * 5000 * RANK}
        everyone, gathered, scattered, broadcast = [None] * SIZE, [None] * SIZE, [None], [own, RANK]
        dist.all_gather_object(everyone, own, group=group)
        dist.gather_object(own, gathered if RANK == LAST else None, LAST, group=group)
        dist.scatter_object_list(scattered, [[rank] * rank for rank in RANKS], LAST, group=group)
        dist.broadcast_object_list(broadcast, LAST, group=group)
        return everyone, gathered, scattered, broadcast

    assert call(TENON) == call(GLOO)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("sparse_axes", [1, 2])
def test_a_sparse_all_reduce_gives_gloos_result(is_async, sparse_axes):
    def call(group, dense):
        tensor = dense.to_sparse(sparse_axes)
        work = dist.all_reduce(tensor, group=group, async_op=is_async)
        return [work.get_future().wait()[0], tensor] if is_async else tensor

    for dense in data((9, 2)), data((9, 2)) * RANK, torch.zeros(9, 2), data((9, 2), torch.int64):
        assert_same_as_gloo(functools.partial(call, dense=dense))


def test_a_random_program_of_overlapping_collectives_gives_gloos_results():
    shared, own = random.Random(1), random.Random(RANK)
    unfinished = []
    for seed in range(150):
        collective = shared.choice(COLLECTIVES)
        options = {
            "shape": shared.choice([(shared.randint(1, 9), shared.randint(1, 9)), (int(2 ** shared.uniform(0, 16)),)]),
            "dtype": shared.choice(INTEGERS + FLOATS),
            "op": shared.choice(ARITHMETIC),
            "root": shared.choice(RANKS),
            "seed": seed,
        }
        layout = own.choice([None, transposed, with_gaps, at_odd_offset])
        work, results = begin(collective, TENON, own.random() < 0.7, layout=layout, **options)
        if work is not None and own.random() < 0.3:
            work = work if isinstance(work, torch.Future) else work.get_future()
        unfinished.append((collective, options, work, results))
        if shared.random() < 0.15 or seed == 149:
            for _, _, work, _ in own.sample(unfinished, len(unfinished)):
                if work is not None:
                    work.wait()
            for collective, options, _, results in unfinished:
                assert_equal(results, result_of(collective, GLOO, **options))
            unfinished.clear()


def test_functional_collectives_give_gloos_results():
    def call(group):
        tensor = data((2 * SIZE, 3))
        results = [
            functional.all_reduce(tensor, "max", group),
            functional.broadcast(tensor, LAST, group),
            functional.all_gather_tensor(tensor, 1, group),
            functional.reduce_scatter_tensor(tensor, "sum", 0, group),
            functional.all_to_all_single(tensor, None, None, group),
            *functional.all_reduce_coalesced([tensor, tensor[0]], "sum", group),
            *functional.all_gather_into_tensor_coalesced([tensor, tensor.long()], group),
            *functional.reduce_scatter_tensor_coalesced([tensor, tensor + 1], "sum", [0, 0], group),
        ]
        return [result + 0 for result in results]

    assert_same_as_gloo(call)


def test_gradients_flow_through_collectives_as_with_gloo():
    def call(group):
        tensor = data().requires_grad_()
        gathered = differentiable.all_gather(differentiable.all_reduce(tensor * tensor, group=group), group=group)
        (sum(gathered) * data(seed=1)).sum().backward()
        return tensor.grad

    assert_same_as_gloo(call)


def test_the_profiler_shows_each_call():
    with torch.autograd.profiler.profile() as profile:
        result_of(all_reduce, TENON)
        result_of(broadcast, TENON, True)
    names = [event.name for event in profile.function_events if event.name.startswith("tenon:")]
    assert names == ["tenon:all_reduce", "tenon:broadcast"]


def test_monitored_barrier_returns_when_all_ranks_come():
    dist.monitored_barrier()
    dist.monitored_barrier(GLOO)


MISTAKES = {
    "BAND.*Float": lambda: dist.all_reduce(data(), ReduceOp.BAND),
    "AVG.*Bool": lambda: dist.all_reduce(data(dtype=torch.bool), ReduceOp.AVG),
    "PREMUL_SUM.*Long": lambda: dist.all_reduce(data(dtype=torch.int64), dist._make_nccl_premul_sum(0.5)),
    "MAX.*ComplexFloat": lambda: TENON.allreduce(data(dtype=torch.complex64), ReduceOp.MAX),
    "root rank 7": lambda: dist.broadcast(data(), group_src=7),
    "the output has 5 elements": lambda: dist.all_gather_single(torch.empty(5), data()),
    "the input has 5 elements": lambda: dist.reduce_scatter_single(data(), torch.empty(5)),
    "Float.*Double": lambda: dist.all_gather_single(torch.empty(SIZE, dtype=torch.float64), torch.empty(1)),
    "one for each": lambda: dist.all_gather([data() for _ in range(SIZE + 1)], data()),
    "Split sizes": lambda: dist.all_to_all_single(data(), data(), [9] * SIZE, [9] * SIZE),
    "SparseCPU": lambda: dist.broadcast(data().to_sparse(), 0),
    "only SUM": lambda: dist.all_reduce(data().to_sparse(), ReduceOp.MAX),
    "single memory location": lambda: dist.all_reduce(torch.ones(1).expand(3)),
    "more than one element": lambda: dist.all_gather([torch.ones(1).expand(3) for _ in RANKS], torch.ones(3)),
    "rank 7|7 is": lambda: dist.send(data(), group_dst=7),
    "tag": lambda: dist.isend(data(), group_dst=0, tag=-5),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_explained_and_the_group_goes_on(message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        MISTAKES[message]()
    assert_same_as_gloo(functools.partial(result_of, all_reduce))
