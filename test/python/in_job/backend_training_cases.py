"""Training on the backend gives the weights that it gives on Gloo."""

import contextlib

import pytest
import torch
import torch.distributed as dist
from backend_groups import GLOO, RANK, SIZE, TENON, assert_equal, data
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor import Replicate, Shard, distribute_tensor
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler


def network(seed=RANK):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(8, 31), nn.BatchNorm1d(31), nn.Tanh(), nn.Linear(31, 31), nn.Linear(31, 2))


def batches(count=4):
    return [data((6, 8), seed=step) for step in range(count)]


def train(model, inputs=None, optimizer=None):
    optimizer = optimizer or torch.optim.SGD(model.parameters(), lr=0.05)
    for batch in batches() if inputs is None else inputs:
        optimizer.zero_grad()
        model(batch).float().square().mean().backward()
        optimizer.step()
    return model.state_dict()


def assert_close_to_gloo(call, tolerance=1e-5):
    """Two numbers have one sum. More have one for each order of adding."""
    tolerance = tolerance if SIZE > 2 else 0
    torch.testing.assert_close(call(TENON), call(GLOO), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    "options", [{}, {"bucket_cap_mb": 0.001}, {"gradient_as_bucket_view": True}, {"static_graph": True}], ids=str
)
def test_ddp_gives_gloos_weights(options):
    assert_close_to_gloo(lambda group: train(DistributedDataParallel(network(), process_group=group, **options)))


def test_ddp_accumulates_gradients_under_no_sync():
    def call(group):
        model = DistributedDataParallel(network(), process_group=group)
        for step, batch in enumerate(batches()):
            with model.no_sync() if step % 2 == 0 else contextlib.nullcontext():
                model(batch).square().mean().backward()
        return [parameter.grad for parameter in model.parameters()]

    assert_close_to_gloo(call)


def test_ddp_finds_parameters_that_only_some_ranks_use():
    class Branches(nn.ModuleList):
        def forward(self, batch):
            return self[RANK % 2](batch)

    def call(group):
        model = Branches([network(), network(), network()])
        return train(DistributedDataParallel(model, process_group=group, find_unused_parameters=True))

    assert_close_to_gloo(call)


def test_ddp_reduces_sparse_gradients():
    def call(group):
        torch.manual_seed(RANK)
        model = nn.Sequential(nn.Embedding(9, 8, sparse=True), nn.Linear(8, 2))
        return train(DistributedDataParallel(model, process_group=group), [batch.long().abs() for batch in batches()])

    assert_close_to_gloo(call)


@pytest.mark.parametrize(
    ("hook", "tolerance"), [(default_hooks.allreduce_hook, 1e-5), (default_hooks.fp16_compress_hook, 1e-3)]
)
def test_ddp_runs_a_communication_hook(hook, tolerance):
    def call(group):
        model = DistributedDataParallel(network(), process_group=group, bucket_cap_mb=0.001)
        model.register_comm_hook(group, hook)
        return train(model)

    assert_close_to_gloo(call, tolerance)


def test_ddp_runs_power_sgd_whose_callbacks_wait_for_collectives():
    def call(group):
        model = DistributedDataParallel(network(), process_group=group)
        state = powerSGD_hook.PowerSGDState(group, start_powerSGD_iter=2)
        model.register_comm_hook(state, powerSGD_hook.powerSGD_hook)
        return train(model)

    assert_close_to_gloo(call, 1e-4)


def test_ddp_joins_ranks_that_have_fewer_batches():
    def call(group):
        model = DistributedDataParallel(network(), process_group=group)
        with model.join():
            return train(model, batches(2 + RANK))

    assert_close_to_gloo(call)


def test_a_sharded_optimizer_gives_gloos_weights():
    def call(group):
        model = DistributedDataParallel(network(), process_group=group)
        optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, group, lr=0.05, momentum=0.9)
        return train(model, optimizer=optimizer)

    assert_close_to_gloo(call)


@pytest.mark.parametrize(("dtype", "tolerance"), [(None, 1e-5), (torch.bfloat16, 1e-2)])
def test_fully_shard_gives_gloos_weights(dtype, tolerance):
    def call(group):
        model = network(seed=0)
        del model[1]
        for part in model[0], model[2], model:
            fully_shard(part, mesh=DeviceMesh.from_group(group, "cpu"), mp_policy=MixedPrecisionPolicy(dtype))
        return {name: weights.full_tensor() for name, weights in train(model).items()}

    assert_close_to_gloo(call, tolerance)


def test_a_device_mesh_uses_the_backend_and_moves_shards():
    mesh = init_device_mesh("cpu", (1, SIZE))
    assert [dist.get_backend(mesh.get_group(axis)) for axis in (0, 1)] == ["tenon", "tenon"]
    sharded = distribute_tensor(data((7, 5)), mesh, [Replicate(), Shard(0)])
    assert_equal(sharded.redistribute(placements=[Replicate(), Shard(1)]).full_tensor(), data((7, 5), rank=0))


def test_a_data_loaders_forked_workers_do_no_harm():
    def call(group):
        samples = data((24, 8), rank=0)
        sampler = DistributedSampler(samples)
        loader = DataLoader(samples, batch_size=4, sampler=sampler, num_workers=2, multiprocessing_context="fork")
        unfinished = dist.all_reduce(data((300_000,)), group=group, async_op=True).get_future()
        return [train(DistributedDataParallel(network(), process_group=group), loader), unfinished.wait()]

    assert_close_to_gloo(call)
