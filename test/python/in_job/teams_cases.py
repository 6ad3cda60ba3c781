"""Teams that are made from others, and threads that use them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ranks import DEADLINE, last, left, needs_peers, rank, release, right, size, stay_behind, wait_for, world

import tenon


def test_there_is_one_world():
    assert tenon.world() is world is world.runtime.world
    assert repr(world) == f"<tenon.Team: rank {rank} of {size}>"


def test_a_split_orders_each_color_by_its_keys():
    team = world.split(rank % 2, key=-rank)
    members = list(range(rank % 2, size, 2))[::-1]
    assert (team.rank, team.size, team.runtime) == (members.index(rank), len(members), world.runtime)
    assert team.allgather_object(rank) == [team.translate(one, world) for one in range(team.size)] == members
    assert [world.translate(one, team) is not None for one in range(size)] == [one in members for one in range(size)]


@pytest.mark.parametrize("color", [None, -1])
def test_a_rank_without_a_color_gets_no_team(color):
    team = world.split(color if rank == 0 else np.int64(7))
    assert team is None if rank == 0 else team.size == size - 1


def test_a_subset_has_the_order_of_its_list():
    team = world.subset(range(last, 0, -1) or [0])
    assert team is None if rank == 0 and size > 1 else team.broadcast_object(rank) == last
    for wrong in [size], [0, 0], [-1]:
        with pytest.raises(tenon.UsageError):
            world.subset(wrong)


def test_the_leaders_are_the_first_rank_of_each_node():
    node, leaders = world.split_by_node(), world.node_leaders()
    assert (leaders is not None) == (node.rank == 0)
    assert leaders is None or leaders.allreduce_object(node.size) == size


def test_a_team_has_messages_and_arrays_of_its_own():
    team = world.split(0, -rank)
    world.send_object(right, "world")
    team.send_object(last - right, "team")
    assert (team.receive_object(), world.receive_object()) == ("team", "world")
    array = team.allocate(1, int)
    del team
    array.put(last - right, 0, rank)
    world.runtime.flush()
    world.barrier()
    assert array.local == left


def test_dropped_teams_are_freed():
    for _ in range(150):
        world.split(0).barrier()


def test_a_team_and_its_runtime_name_their_components():
    assert all(world.selected(framework) for framework in ("barrier", "coll"))
    assert world.runtime.selected("transport")
    for ask in world.selected, world.runtime.selected, world.runtime.parameter:
        with pytest.raises(tenon.Error, match="nonsense"):
            ask("nonsense")


def test_threads_run_collectives_on_a_team_each():
    def work(team):
        return [team.allreduce(np.full(2**step, step))[-1] for step in range(16)]

    with ThreadPoolExecutor(3) as pool:
        for sums in pool.map(work, [world.split(0) for _ in range(3)]):
            assert sums == [size * step for step in range(16)]


@needs_peers
@pytest.mark.parametrize(
    "wait",
    [
        world.barrier,
        lambda: world.allreduce(np.ones(1)),
        lambda: world.barrier_async().result(),
        lambda: world.split(0),
        lambda: world.allocate(1),
    ],
)
def test_a_collective_wait_releases_the_gil(wait):
    if rank != 0:
        stay_behind()
        wait()
        return
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(wait)
        wait_for(waiting.running)
        with pytest.raises(TimeoutError):
            waiting.result(0.02)
        release()
        waiting.result(DEADLINE)
