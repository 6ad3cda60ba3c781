"""The backend's sends and receives, compared with Gloo's."""

import pytest
import torch
import torch.distributed as dist
from backend_groups import (
    GLOO,
    LAST,
    NEXT,
    PREVIOUS,
    RANK,
    RANKS,
    TENON,
    assert_equal,
    assert_same_as_gloo,
    data,
    needs_peers,
)


@needs_peers
@pytest.mark.parametrize("shape", [(), (0,), (4, 3), (300_000,)], ids=str)
def test_a_blocking_message_arrives_as_with_gloo(shape):
    def call(group):
        tensor = data(shape)
        if RANK == 0:
            dist.send(tensor, LAST, group=group)
        return [dist.recv(tensor, 0, group=group), tensor] if RANK == LAST else tensor

    assert_same_as_gloo(call)


@needs_peers
@pytest.mark.parametrize("dtype", [torch.bool, torch.int16, torch.bfloat16, torch.float64, torch.complex64])
def test_a_batch_passes_messages_round_a_ring_as_with_gloo(dtype):
    def call(group):
        received = [torch.empty(count, dtype=dtype) for count in (5, 100_000)]
        batch = [dist.P2POp(dist.isend, data(tensor.shape, dtype), NEXT, group) for tensor in received]
        batch += [dist.P2POp(dist.irecv, tensor, PREVIOUS, group) for tensor in received]
        for work in dist.batch_isend_irecv(batch):
            work.wait()
        return received

    assert_same_as_gloo(call)


@needs_peers
def test_tags_choose_among_messages_as_with_gloo():
    def call(group):
        tags = [0, 5, 70_000, 2**31 - 1]
        sends = [dist.isend(data(seed=index), NEXT, group, tag) for index, tag in enumerate(tags)]
        received = [torch.empty(4, 3) for _ in tags]
        for tensor, tag in zip(received, reversed(tags), strict=True):
            dist.recv(tensor, PREVIOUS, group, tag)
        for send in sends:
            send.wait()
        return received

    assert_same_as_gloo(call)


@needs_peers
def test_a_receive_from_any_source_says_who_sent_it():
    def call(group):
        received = {}
        if RANK != 0:
            dist.send(data(), 0, group, tag=3)
        while RANK == 0 and len(received) < LAST:
            tensor = torch.empty(4, 3)
            received[dist.recv(tensor, group=group, tag=3)] = tensor
        return received

    assert_same_as_gloo(call)


@needs_peers
def test_a_sub_groups_receive_names_the_source_by_its_global_rank():
    group = dist.new_group([LAST - 1, LAST])
    if RANK == LAST:
        dist.send(data(), LAST - 1, group)
    elif RANK == LAST - 1:
        assert dist.recv(data(), group=group) == LAST
    dist.destroy_process_group(group)


@needs_peers
def test_many_messages_keep_their_order_among_collectives():
    received = torch.empty(1000, 1)
    works = [dist.isend(torch.tensor([float(index)]), NEXT) for index in range(1000)]
    dist.all_reduce(data())
    works += [dist.irecv(row, PREVIOUS) for row in received]
    for work in reversed(works):
        work.wait()
    assert_equal(received.flatten(), torch.arange(1000.0))


@needs_peers
def test_groups_do_not_take_each_others_messages():
    other = dist.new_group()
    sends = [dist.isend(data(seed=seed), NEXT, group) for seed, group in enumerate([other, TENON])]
    for seed, group in (1, TENON), (0, other):
        tensor = torch.empty(4, 3)
        dist.recv(tensor, PREVIOUS, group)
        assert_equal(tensor, data(rank=PREVIOUS, seed=seed))
    for send in sends:
        send.wait()
    dist.destroy_process_group(other)


@needs_peers
def test_strided_tensors_can_be_sent_and_received():
    received = torch.zeros(3, 8)
    send = dist.isend(data().t(), NEXT)
    assert_equal(dist.irecv(received[:, ::2], PREVIOUS).get_future().wait(), [data(rank=PREVIOUS).t()])
    send.wait()
    assert not received[:, 1::2].any()


@needs_peers
def test_a_send_outlives_its_tensor_and_its_work():
    dist.isend(data((300_000,)), NEXT)
    torch.full((300_000,), 9.0)
    dist.barrier(GLOO)
    received = torch.empty(300_000)
    dist.recv(received, PREVIOUS)
    assert_equal(received, data((300_000,), rank=PREVIOUS))


@needs_peers
def test_a_short_message_fills_the_start_of_a_tensor_as_with_gloo():
    def call(group):
        send, received = dist.isend(data((3,)), NEXT, group), torch.full((5,), 9.0)
        dist.recv(received, PREVIOUS, group)
        send.wait()
        return received

    assert_same_as_gloo(call)


@needs_peers
@pytest.mark.parametrize("count", [5, 300_000])
def test_a_message_that_is_too_long_is_an_error_and_writes_nothing_beyond_the_tensor(count):
    send, room = dist.isend(data((count,)), NEXT), torch.full((count,), 9.0)
    with pytest.raises(dist.DistBackendError, match=str(4 * count)):
        dist.recv(room[:3], PREVIOUS)
    send.wait()
    assert (room[3:] == 9).all()


@needs_peers
def test_objects_are_sent_as_with_gloo():
    for group in TENON, GLOO:
        objects = [{"from": RANK}, [*RANKS]]
        if RANK == 0:
            dist.send_object_list(objects, LAST, group)
        elif RANK == LAST:
            assert dist.recv_object_list(objects, 0, group) == 0
            assert objects == [{"from": 0}, [*RANKS]]


def test_a_rank_can_send_to_itself():
    received = torch.empty(4, 3)
    for work in dist.batch_isend_irecv([dist.P2POp(dist.isend, data(), RANK), dist.P2POp(dist.irecv, received, RANK)]):
        work.wait()
    assert_equal(received, data())
