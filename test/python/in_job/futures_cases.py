"""Futures, asyncio, and how long a call holds its arrays."""

import asyncio
import contextlib
import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ranks import DEADLINE, LARGE, last, left, needs_peers, rank, release, right, size, stay_behind, wait_for, world

import tenon


def test_polling_alone_completes_a_call_and_its_result_lasts():
    data = np.ones(LARGE)
    future = world.allreduce_async(data)
    wait_for(future.done)
    assert (data == size).all()
    assert future.result() is future.result(timeout=0) is data
    assert not future.cancel()


def test_an_error_is_raised_by_each_result():
    receiving = world.receive_async(left, bytearray(1))
    world.send(right, b"too long")
    wait_for(receiving.done)
    for _ in range(2):
        with pytest.raises(tenon.UsageError):
            receiving.result()


@needs_peers
def test_a_timeout_names_the_late_rank_and_the_call_goes_on():
    if rank != 0:
        stay_behind()
    future = world.allreduce_async(np.ones(1))
    if rank == 0:
        assert not future.done()
        assert not future.cancel()
        with pytest.raises(tenon.Timeout, match=rf"(?s)allreduce.*[Nn]ot arrived: ranks? (1, |1-)?{last}"):
            future.result(timeout=0.02)
        release()
    assert future.result(DEADLINE) == size


def test_a_receive_goes_on_after_a_timeout():
    receiving = world.receive_async(left, bytearray(1), tag=5)
    for timeout in 0, 0.02:
        with pytest.raises(TimeoutError):
            receiving.result(timeout)
    for timeout in -1, float("nan"):
        with pytest.raises(tenon.UsageError, match="timeout"):
            receiving.result(timeout)
    world.barrier()
    world.send(right, b"x", tag=5)
    assert receiving.result(float("inf")).count == 1


def test_a_cancelled_receive_leaves_its_message_to_the_next():
    receiving = world.receive_async(left, bytearray(1))
    assert receiving.cancel()
    assert receiving.done()
    with pytest.raises(tenon.Cancelled):
        receiving.result()
    world.barrier()
    assert world.send_receive(right, b"x", left, bytearray(1)).count == 1


def test_a_cancel_ends_the_waits_of_other_threads():
    receiving = world.receive_async(left, bytearray(1))
    with ThreadPoolExecutor(2) as pool:
        waits = [pool.submit(receiving.result) for _ in range(2)]
        wait_for(lambda: all(wait.running() or wait.done() for wait in waits))
        assert receiving.cancel()
        assert all(isinstance(wait.exception(DEADLINE), tenon.Cancelled) for wait in waits)
    world.barrier()


def test_other_tasks_run_while_one_awaits():
    async def send_later():
        await asyncio.sleep(0)
        await world.send_async(right, np.ones(LARGE))

    async def main():
        receiving = world.receive_async(left, np.empty(LARGE))
        return await asyncio.gather(receiving, send_later(), world.allreduce_async(np.ones(1)), world.barrier_async())

    assert asyncio.run(main()) == [(left, 0, LARGE), None, size, None]


def test_an_await_raises_the_calls_error():
    async def main():
        world.send(right, b"too long")
        await world.receive_async(left, bytearray(1))

    with pytest.raises(tenon.UsageError):
        asyncio.run(main())


def time_out_in_asyncio(future):
    async def main():
        await asyncio.wait_for(future, 0.01)

    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(main())


def test_cancelling_a_task_withdraws_its_receive():
    receiving = world.receive_async(left, bytearray(1))
    time_out_in_asyncio(receiving)
    with pytest.raises(tenon.Cancelled):
        receiving.result(DEADLINE)
    world.barrier()


@needs_peers
def test_cancelling_a_task_lets_its_collective_go_on():
    if rank != 0:
        stay_behind()
    future = world.allreduce_async(np.ones(1))
    if rank == 0:
        time_out_in_asyncio(future)
        release()
    assert future.result() == size


def test_a_dropped_future_keeps_its_array_until_the_call_has_ended():
    out = np.zeros(LARGE)
    watched = weakref.ref(out)
    world.receive_async(left, out)
    del out
    gc.collect()
    world.barrier()
    assert watched() is not None
    world.barrier()
    world.send(right, np.ones(LARGE))
    while not world.allreduce(np.array(watched() is None), "logical_and"):
        pass


def test_a_dropped_collective_still_counts():
    world.allreduce_async(np.ones(LARGE)) if rank == 0 else world.allreduce(np.ones(LARGE))
    assert world.allreduce(np.ones(1)) == size


def test_no_call_leaks_a_reference_or_needs_the_collector():
    data, out, symmetric = np.ones(size), np.ones(size), world.allocate(size)
    before = sys.getrefcount(data), sys.getrefcount(out)
    gc.disable()
    try:
        world.allreduce(data, out=out)
        world.alltoall_async(data, out).result()
        world.allreduce_async(data, name="leak").result()
        world.send_receive(right, data, left, out)
        world.allgather_object(data)
        symmetric.put(right, 0, data)
        symmetric.get(right, out=out)
        with contextlib.suppress(tenon.UsageError):
            world.allreduce(data, "mean", out=out)
        with contextlib.suppress(TypeError):
            world.allgather_object([data, world])
        world.receive_async(left, out, tag=6).cancel()
        assert (sys.getrefcount(data), sys.getrefcount(out)) == before
    finally:
        gc.enable()
