"""Ways to start and end process groups. One process runs these cases, and forks the ranks of each."""

import copy
import importlib
import os
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from backend_forks import on_ranks
from torch.nn.parallel import DistributedDataParallel

import tenon.torch


def total_of_ranks(group=None):
    tensor = torch.tensor([dist.get_rank()])
    dist.all_reduce(tensor, group=group)
    return tensor.item()


def assert_ddp_averages(own, group=None):
    model = DistributedDataParallel(torch.nn.Linear(1, 1), process_group=group)
    for _ in range(3):
        model.zero_grad()
        model(torch.tensor([float(own.rank)])).backward()
        assert model.module.weight.grad.item() == pytest.approx((own.size - 1) / 2)
    return model


def count_of(folder):
    return len(os.listdir(f"/proc/self/{folder}"))


def test_a_group_can_be_made_again_and_again_without_leaks():
    @on_ranks(3, backend=None)
    def _(own):
        counts = []
        for _ in range(8):
            own.start()
            assert total_of_ranks(dist.new_group()) == 3
            dist.all_reduce(torch.ones(3), async_op=True).get_future().wait()
            counts.append((count_of("fd"), count_of("task")))
            dist.destroy_process_group()
        while count_of("fd") > counts[0][0] or count_of("task") > counts[0][1]:  # a shutdown ends in the background
            os.sched_yield()


def test_sub_groups_can_be_made_and_destroyed_many_times():
    @on_ranks(2)
    def _(own):
        for _ in range(150):
            group = dist.new_group()
            assert total_of_ranks(group) == 1
            dist.destroy_process_group(group)


def test_many_sub_groups_can_exist_at_once():
    @on_ranks(2)
    def _(own):
        assert [total_of_ranks(group) for group in [dist.new_group() for _ in range(70)]] == [1] * 70


def test_a_destroyed_group_refuses_calls():
    @on_ranks(2)
    def _(own):
        groups = [dist.new_group(), dist.group.WORLD]
        for group in groups:
            dist.destroy_process_group(group)
            with pytest.raises(RuntimeError, match="destroyed|closed"):
                group.allreduce([torch.ones(1)]).wait()


def test_destroying_a_group_completes_its_collectives_and_their_callbacks():
    @on_ranks(2)
    def _(own):
        tensor, called = torch.ones(1000, 2).t(), []
        dist.all_reduce(tensor, async_op=True).get_future().add_done_callback(called.append)
        dist.destroy_process_group()
        assert called and (tensor == 2).all()


def test_a_rank_may_destroy_its_group_long_before_the_others():
    @on_ranks(3)
    def _(own):
        rest, tensor = dist.new_group([1, 2]), torch.full((3,), own.rank)
        dist.broadcast(tensor, 0)
        if own.rank == 0:
            dist.destroy_process_group()
            return own.tell("destroyed")
        own.hear("destroyed", 0)
        assert not tensor.any()
        assert total_of_ranks(rest) == 3
        assert total_of_ranks(dist.new_group([1, 2])) == 3


@pytest.mark.parametrize("count", [3, 1_000_000])
def test_a_message_arrives_although_its_sender_has_destroyed_the_group(count):
    @on_ranks(2)
    def _(own):
        tensor = torch.full((count,), own.rank)
        dist.send(tensor, 0) if own.is_last else dist.recv(tensor, 1)
        dist.destroy_process_group()
        assert tensor.all()


@pytest.mark.parametrize("is_local", [False, True])
def test_overlapping_sub_groups_work_under_a_world_of_gloos(is_local):
    @on_ranks(3, backend="gloo")
    def _(own):
        memberships = [[0, 1], [1, 2], [0, 1, 2], [0, 2]]
        for members in memberships:
            group = dist.new_group(members, backend="tenon", use_local_synchronization=is_local)
            assert own.rank not in members or total_of_ranks(group) == sum(members)
            if is_local and own.rank in members:  # PyTorch names such a group after the number that a rank has
                dist.destroy_process_group(group)
        assert total_of_ranks() == 3
        own.meet("done")


class StandInForNccl(dist.ProcessGroupGloo):
    """Lets a PyTorch without CUDA build the group that one with NCCL would. It must never be called."""

    class Options:
        pass

    def __init__(self, store, rank, size, options):
        super().__init__(dist.HashStore(), 0, 1)


@pytest.mark.parametrize("backend", ["cpu:tenon", "cpu:tenon,cuda:gloo", "cpu:tenon,cuda:nccl", "cuda:nccl,cpu:tenon"])
def test_the_backend_serves_the_cpu_beside_one_for_gpus(backend):
    @on_ranks(2, backend=None)
    def _(own):
        dist.distributed_c10d.ProcessGroupNCCL = StandInForNccl
        dist.distributed_c10d.is_nccl_available = lambda: True
        own.start(backend)
        for group in None, dist.new_group():
            assert tenon.torch.team_of(group).size == 2
            assert total_of_ranks(group) == 1
            assert (group or dist.group.WORLD).name() != "undefined"
            dist.barrier(group)
            dist.monitored_barrier(group)
            assert_ddp_averages(own, group)
        ranks = [None] * 2
        dist.all_gather_object(ranks, own.rank)
        assert ranks == [0, 1]
        dist.destroy_process_group()


def test_importing_the_backend_leaves_gloo_as_the_default():
    @on_ranks(1, backend=None)
    def _(own):
        for backend in None, "cpu:gloo":
            own.start(backend)
            assert dist.group.WORLD.name() == "gloo"
            with pytest.raises(tenon.UsageError, match='needs "tenon"'):
                tenon.torch.team_of()
            dist.destroy_process_group()


def test_pytorchs_detailed_debugging_works_and_finds_a_mismatch():
    @on_ranks(2, backend=None)
    def _(own):
        os.environ["TORCH_DISTRIBUTED_DEBUG"] = "DETAIL"
        dist.set_debug_level_from_env()
        own.start()
        assert tenon.torch.team_of().size == 2
        assert_ddp_averages(own)
        dist.barrier()
        dist.monitored_barrier()
        with pytest.raises(RuntimeError, match="Detected mismatch"):
            dist.all_reduce(torch.ones(1 + own.rank))
        team = tenon.torch.team_of()
        dist.destroy_process_group()
        with pytest.raises(tenon.UsageError, match="closed"):
            team.barrier()


def test_a_model_under_ddp_can_be_copied():
    @on_ranks(2)
    def _(own):
        copy.deepcopy(assert_ddp_averages(own))(torch.ones(1)).backward()


def test_a_groups_team_takes_calls_between_the_groups():
    @on_ranks(2)
    def _(own):
        work = dist.all_reduce(tensor := torch.ones(1), async_op=True)
        assert tenon.torch.team_of().broadcast_object(own.rank) == 0
        assert work.wait() and tensor.item() == 2


def test_a_ranks_fork_is_refused_and_harms_nothing():
    @on_ranks(2)
    def _(own):
        if (child := os.fork()) == 0:
            try:
                dist.barrier()
            except dist.DistBackendError as error:
                dist.destroy_process_group()
                os._exit(0 if "fork" in str(error) else 1)
            os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
        assert total_of_ranks() == 1


@pytest.mark.parametrize("method", ["env://", "tcp://127.0.0.1:29511", "file"])
def test_each_of_pytorchs_start_methods_works(method):
    @on_ranks(2, backend=None)
    def _(own):
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="29512")
        url = (own.folder / "rendezvous").as_uri() if method == "file" else method
        dist.init_process_group("tenon", url, rank=own.rank, world_size=2)
        assert total_of_ranks() == 1
        dist.destroy_process_group()


def test_a_script_runs_alone_without_any_variable():
    @on_ranks(1, backend=None)
    def _(own):
        for _ in range(2):
            dist.init_process_group("tenon")
            assert_ddp_averages(own)
            dist.destroy_process_group()


def test_a_wrong_parameter_is_explained_on_each_rank():
    @on_ranks(2, backend=None)
    def _(own):
        os.environ["TENON_MCA_barrier"] = "centrl"
        with pytest.raises(tenon.SettingError, match="centrl"):
            own.start()


@pytest.mark.parametrize("fault", ["another version", "no record"])
def test_a_pytorch_that_the_backend_was_not_built_for_is_an_import_error(fault, monkeypatch):
    monkeypatch.delitem(sys.modules, "tenon.torch._load")
    if fault == "another version":
        monkeypatch.setattr(torch, "__version__", "2.99.0")
    else:
        monkeypatch.setattr(Path, "exists", lambda _: False)
    with pytest.raises(ImportError, match=r"(not 2\.99\.0|without PyTorch).*pip install"):
        importlib.import_module("tenon.torch._load")
