"""Asynchronous calls, their futures, and sub-groups."""

import threading
import weakref

import pytest
import torch
import torch.distributed as dist
from backend_calls import (
    all_gather,
    all_gather_single,
    all_reduce,
    all_to_all_single,
    begin,
    broadcast,
    result_of,
    scatter,
    transposed,
)
from backend_groups import GLOO, LAST, RANK, RANKS, SIZE, TENON, assert_equal, assert_same_as_gloo, data, needs_peers


@pytest.mark.parametrize("collective", [broadcast, all_reduce, all_gather, scatter, all_to_all_single])
def test_a_future_has_the_value_that_gloos_has(collective):
    assert_same_as_gloo(lambda group: begin(collective, group, True)[0].get_future().wait())


def test_the_future_of_all_gather_single_has_the_whole_output():
    """Gloo's has its parts."""
    work, (output, _) = begin(all_gather_single, TENON, True)
    assert_equal(work.get_future().wait(), [output])


def test_polling_alone_completes_a_work():
    work, result = begin(all_reduce, TENON, True, shape=(100_000,))
    while not work.is_completed():
        pass
    assert_equal(result, result_of(all_reduce, GLOO, shape=(100_000,)))
    assert_equal(work.result(), [result])


@needs_peers
def test_an_asynchronous_call_returns_before_the_other_ranks_have_made_it():
    if RANK != 0:
        dist.barrier(GLOO)
    work, result = begin(all_reduce, TENON, True)
    if RANK == 0:
        assert not work.is_completed()
        dist.barrier(GLOO)
    work.wait()
    assert_equal(result, result_of(all_reduce, GLOO))


@needs_peers
@pytest.mark.parametrize("count", [3, 1_000_000])
def test_an_asynchronous_call_advances_while_its_rank_does_something_else(count):
    work, result = begin(all_reduce, TENON, True, shape=(count,))
    if RANK != 0:
        work.wait()
    dist.barrier(GLOO)
    work.wait()
    assert_equal(result, result_of(all_reduce, GLOO, shape=(count,)))


def test_a_barrier_completes_the_calls_that_nobody_has_waited_for():
    results = [begin(collective, TENON, True, layout=transposed)[1] for collective in (all_reduce, all_gather)]
    dist.barrier()
    assert_equal(results, [result_of(collective, GLOO) for collective in (all_reduce, all_gather)])


def test_a_tensor_is_released_once_its_call_has_ended():
    for is_async in False, True:
        tensor = data((100_000,))
        storage = weakref.ref(tensor.untyped_storage())
        dist.all_reduce(tensor, async_op=is_async)
        del tensor
        dist.barrier()
        assert storage() is None


def test_a_callback_may_start_a_collective_and_wait_for_its_future():
    def call(group):
        def again(future):
            return dist.all_reduce(future.value()[0], group=group, async_op=True).get_future().wait()

        return begin(all_reduce, group, True)[0].get_future().then(again).then(again).wait()

    for _ in range(5):
        assert_same_as_gloo(call)


def test_a_callback_may_wait_for_a_later_work():
    for _ in range(5):
        later = torch.futures.Future()
        first = begin(all_reduce, TENON, True)[0].get_future()
        second = begin(broadcast, TENON, True)[0].get_future()
        second.add_done_callback(lambda future, later=later: later.set_result(future.value()))
        assert_equal(first.then(lambda _, later=later: later.wait()).wait(), [data(rank=LAST)])


def test_a_callbacks_exception_reaches_whoever_waits():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        begin(all_reduce, TENON, True)[0].get_future().then(lambda _: 1 / 0).wait()
    dist.barrier()


def test_threads_may_use_their_own_groups_at_once():
    groups = [dist.new_group() for _ in range(3)]
    results = {}

    def use(group):
        results[group] = [result_of(all_reduce, group, seed % 2 == 0, seed=seed) for seed in range(20)]

    threads = [threading.Thread(target=use, args=[group]) for group in groups]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    expected = [result_of(all_reduce, GLOO, seed=seed) for seed in range(20)]
    for group in groups:
        assert_equal(results[group], expected)
        dist.destroy_process_group(group)


def test_ranks_may_wait_for_different_groups_in_different_orders():
    other = dist.new_group()
    order = [TENON, other][:: 1 if RANK % 2 else -1]
    for work, result in [begin(all_reduce, group, True, shape=(100_000,)) for group in order]:
        work.wait()
        assert_equal(result, result_of(all_reduce, GLOO, shape=(100_000,)))
    dist.destroy_process_group(other)


@pytest.mark.parametrize("is_local", [False, True])
@pytest.mark.parametrize("members", [[0], [LAST], [0, LAST], [*RANKS][1:] or [0]], ids=str)
def test_a_sub_group_gives_gloos_results(members, is_local):
    def call(backend):
        group = dist.new_group(sorted(set(members)), backend=backend, use_local_synchronization=is_local)
        if RANK not in members:
            return []
        total, first, gathered = data(), data(), torch.empty(4 * group.size(), 3)
        dist.all_reduce(total, group=group)
        dist.broadcast(first, members[-1], group=group)
        dist.all_gather_single(gathered, data(), group=group)
        dist.barrier(group)
        dist.destroy_process_group(group)
        return [total, first, gathered]

    results = call("tenon")
    inputs = [data(rank=rank) for rank in sorted(set(members))]
    assert_equal(results, [sum(inputs), inputs[-1], torch.cat(inputs)] if RANK in members else [])
    if not is_local:  # Gloo would find the last case's addresses under the same name
        assert_equal(results, call("gloo"))


def test_a_group_may_order_its_ranks_otherwise():
    group = dist.new_group([*RANKS][::-1], sort_ranks=False)
    gathered = torch.empty(SIZE, dtype=torch.int64)
    dist.all_gather_single(gathered, torch.tensor([RANK]), group=group)
    assert gathered.tolist() == [*RANKS][::-1]
    dist.destroy_process_group(group)
