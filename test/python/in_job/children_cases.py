"""A rank's child processes, such as a data loader's workers."""

import multiprocessing
import subprocess

import numpy as np
import pytest
from ranks import DEADLINE, left, rank, right, size, world

import tenon


def exit_code_of(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(DEADLINE)
    return child.exitcode


@pytest.fixture(autouse=True)
def the_job_goes_on():
    yield
    assert world.allreduce(np.ones(1)) == size


def test_a_forked_child_reads_a_symmetric_view():
    array = world.allocate(5000)
    array.local[:] = rank + 1

    def read():
        assert (array.local == rank + 1).all()

    assert exit_code_of(read) == 0
    world.barrier()
    array.put(right, 0, -1)
    world.barrier()
    assert array.local[0] == -1


def test_a_forked_child_has_a_symmetric_array_as_it_was_and_writes_its_own_copy():
    array = world.allocate(5000)
    array.local[:] = 1
    context = multiprocessing.get_context("fork")
    changed = context.Event()

    def read_and_write():
        assert changed.wait(DEADLINE) and (array.local == 1).all()
        array.local[:] = 3

    child = context.Process(target=read_and_write)
    child.start()
    array.local[:] = 2
    changed.set()
    child.join(DEADLINE)
    assert child.exitcode == 0 and (array.local == 2).all()


def test_a_forked_child_cannot_use_the_job():
    array, receiving = world.allocate(1), world.receive_async(left, bytearray(1))
    calls = [
        world.barrier,
        lambda: tenon.world().allreduce(np.ones(1)),
        lambda: world.send(0, b""),
        lambda: world.split(0),
        lambda: array.put(0, 0, 1),
        lambda: array.add(0, 0, 1),
        world.runtime.flush,
        receiving.result,
    ]

    def use():
        assert (world.rank, world.size) == (rank, size)
        for call in calls:
            with pytest.raises(tenon.UsageError, match="fork"):
                call()

    assert exit_code_of(use) == 0
    world.barrier()
    world.send(right, b"x")
    assert receiving.result().count == 1


def test_a_forked_child_may_drop_and_close_what_it_has_inherited():
    team = world.split(0)
    inherited = [team, team.allocate(1000), team.receive_async(left, bytearray(1))]
    del team

    def drop():
        inherited.clear()
        world.runtime.close()

    assert exit_code_of(drop) == 0
    world.barrier()
    inherited[0].send(right, b"x")
    assert inherited[2].result().count == 1


def test_a_forked_child_writes_its_own_copy_of_an_array_that_has_been_sent():
    data = world.allreduce(np.ones(1 << 18))
    assert exit_code_of(lambda: data.fill(0)) == 0
    assert (data == size).all()


def test_a_pool_of_workers_runs_beside_collectives():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert [world.allreduce_object(one) for one in pool.imap(abs, range(-3, 0))] == [3 * size, 2 * size, size]


def test_a_subprocess_runs():
    assert subprocess.check_output(["echo", "text"]) == b"text\n"
