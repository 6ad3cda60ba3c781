"""Sends and receives, of arrays and of objects."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ranks import LARGE, assert_equal, left, numbered, rank, right, size, wait_for, world

import tenon


@pytest.fixture(autouse=True)
def no_message_is_left():
    yield
    world.barrier()
    assert world.try_probe(tenon.ANY_RANK, tenon.ANY_TAG) is None
    world.barrier()


@pytest.mark.parametrize("count", [0, 1, 1000, LARGE])
def test_a_message_fills_the_start_of_out(count):
    out = np.full(count + 1, -1)
    receiving = world.receive_async(rank=left, out=out, tag=4)
    assert world.send(rank=right, data=numbered(rank, count), tag=4) is None
    assert receiving.result() == tenon.Status(source=left, tag=4, count=count)
    assert_equal(out, [*numbered(left, count), -1])


def test_a_ring_of_large_messages_does_not_deadlock():
    out = np.empty(LARGE, np.int64)
    assert world.send_receive(right, numbered(rank, LARGE), left, out, tag=2) == (left, 2, LARGE)
    assert_equal(out, numbered(left, LARGE))


def test_a_wrong_send_receive_neither_sends_nor_receives():
    data = np.ones(1)
    with pytest.raises(tenon.UsageError, match="read-only"):
        world.send_receive(right, data, left, b"12345678")
    with pytest.raises(tenon.UsageError, match="rank"):
        world.send_receive(size, data, left, np.empty(1))
    with pytest.raises(tenon.UsageError, match="two arrays"):
        world.send_receive(right, data, left, data)
    world.barrier()
    assert world.send_receive(right, 2 * data, left, data).count == 1
    assert data == 2


def test_a_tag_selects_and_messages_do_not_overtake():
    futures = [world.send_async(right, np.array([index]), index % 2) for index in range(6)]
    out = np.empty(1, np.int64)
    assert [world.receive(left, out, tag) and out[0] for tag in (1, 1, 0, 1, 0, 0)] == [1, 3, 0, 5, 2, 4]
    assert [future.result() for future in futures] == [None] * 6


def test_wildcards_report_the_source_and_the_tag():
    world.send(0, b"x", tag=10 + rank)
    if rank == 0:
        found = {world.receive(tenon.ANY_RANK, bytearray(1), tenon.ANY_TAG) for _ in range(size)}
        assert found == {(other, 10 + other, 1) for other in range(size)}


def test_a_probe_describes_a_message_and_leaves_it():
    assert world.try_probe() is None
    world.barrier()
    world.send(right, numbered(rank, 3, np.float16))
    wait_for(world.try_probe)
    assert world.probe() == world.try_probe(left) == world.receive(left, np.empty(3, np.float16)) == (left, 0, 3)


@pytest.mark.parametrize("count", [2, LARGE])
def test_a_message_that_does_not_fit_is_dropped_with_an_error(count):
    for out in np.empty(count - 1), np.empty(count, np.int64):
        sending = world.send_async(right, np.ones(count))
        with pytest.raises(tenon.UsageError):
            world.receive(left, out)
        sending.result()


def test_a_wrong_rank_or_tag_is_an_error():
    for target, tag, message in (size, 0, "rank"), (-1, 0, "rank"), (tenon.ANY_RANK, 0, "rank"), (0, -1, "tag"):
        with pytest.raises(tenon.UsageError, match=message):
            world.send(target, b"", tag)
    for call in world.probe, world.try_probe, world.receive_object:
        with pytest.raises(tenon.UsageError, match="rank"):
            call(size)


def test_arguments_in_mpis_order_are_a_clear_error():
    for call in world.send, world.receive, world.send_object:
        with pytest.raises(TypeError, match="the rank, which comes first"):
            call(np.ones(2), 0)


def test_an_object_travels_as_it_was_when_the_call_began():
    value = {"from": rank, "data": np.arange(LARGE)}
    sending = world.send_object_async(right, value, tag=3)
    value["data"][:] = 0
    received = world.receive_object(tag=tenon.ANY_TAG)
    assert sending.result() is None
    assert received["from"] == left
    assert_equal(received["data"], np.arange(LARGE))


def test_an_object_that_cannot_be_pickled_sends_nothing():
    with pytest.raises(TypeError, match="pickle"):
        world.send_object(right, threading.Lock())


def test_arrays_and_objects_are_not_taken_for_each_other():
    world.send(right, b"no pickle")
    with pytest.raises(tenon.UsageError):
        world.receive_object(left)
    world.send_object(right, None)
    with pytest.raises(tenon.UsageError):
        world.receive(left, bytearray(100))


def test_threads_that_receive_objects_get_each_once():
    with ThreadPoolExecutor(3) as pool:
        received = [pool.submit(world.receive_object, left) for _ in range(60)]
        for index in range(60):
            world.send_object(right, "x" * 100 * index)
        assert sorted(len(future.result()) for future in received) == list(range(0, 6000, 100))
