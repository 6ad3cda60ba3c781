"""Ctrl-C and other signals in the waits after which a job can go on. Rank 0 gets them."""

import contextlib
import gc
import signal
import weakref

import numpy as np
import pytest
from ranks import LARGE, needs_peers, rank, release, size, stay_behind, world
from signalling import handling_in_wait

COLLECTIVES = {
    "barrier": world.barrier,
    "allreduce": lambda: world.allreduce(np.ones(3)),
    "broadcast": lambda: world.broadcast(np.ones(LARGE), size - 1),
    "gather_with_counts": lambda: world.gather(b"x", bytearray(size), counts=[1] * size),
    "future": lambda: world.allreduce_async(np.ones(LARGE)).result(),
    "named": lambda: world.allreduce_async(np.ones(3), name="late").result(),
}


@contextlib.contextmanager
def ended_by_ctrl_c():
    with pytest.raises(KeyboardInterrupt), handling_in_wait(lambda: signal.raise_signal(signal.SIGINT)):
        yield


@pytest.fixture(autouse=True)
def the_job_goes_on():
    yield
    assert world.allreduce(np.ones(1)) == size


@needs_peers
@pytest.mark.parametrize("name", COLLECTIVES)
def test_ctrl_c_ends_the_wait_for_a_collective_and_the_call_goes_on(name):
    if rank == 0:
        with ended_by_ctrl_c():
            COLLECTIVES[name]()
        release()
    else:
        stay_behind()
        COLLECTIVES[name]()


@needs_peers
def test_an_array_outlives_ctrl_c_until_the_late_ranks_have_written_it():
    if rank != 0:
        stay_behind()
        assert (world.allreduce(np.ones(LARGE)) == size).all()
        return
    data = np.ones(LARGE)
    watched = weakref.ref(data)
    with ended_by_ctrl_c():
        world.allreduce(data)
    del data
    gc.collect()
    assert watched() is not None
    release()


@pytest.mark.parametrize("wait", [lambda: world.receive(0, bytearray(99)), world.probe, world.receive_object])
def test_ctrl_c_ends_a_receive_and_the_next_one_gets_the_message(wait):
    if rank == 0:
        with ended_by_ctrl_c():
            wait()
        world.send_object(0, "later")
        assert world.receive_object(0) == "later"


def test_a_send_is_delivered_after_ctrl_c():
    if rank == 0:
        with ended_by_ctrl_c():
            world.send(0, np.full(LARGE, 7.0))
        gc.collect()
        out = np.zeros(LARGE)
        world.receive(0, out)
        assert (out == 7).all()


def test_ctrl_c_ends_wait_until():
    flags = world.allocate(1, int)
    with ended_by_ctrl_c():
        flags.wait_until(0, bool)


@needs_peers
@pytest.mark.parametrize("wait", [*COLLECTIVES.values(), lambda: world.split(0), lambda: world.allocate(1)])
def test_a_handler_that_does_not_raise_may_send_and_the_wait_goes_on(wait):
    if rank == 0:
        with handling_in_wait(release):
            wait()
    else:
        stay_behind()
        wait()
