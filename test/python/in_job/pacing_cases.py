"""Runs each training loop twice, paced and under DistributedDataParallel on Gloo, and compares all that it can see."""

import contextlib
import copy
import functools
import gc
import io
import weakref
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from pacing_models import MODELS, Custom, layers, partly_frozen
from torch import nn, optim
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

import tenon
from tenon.torch import pace

dist.init_process_group("tenon", timeout=timedelta(seconds=60))
GLOO = dist.new_group(backend="gloo", timeout=timedelta(seconds=60))
RANK, SIZE = dist.get_rank(), dist.get_world_size()
STEPS = 4

needs_peers = pytest.mark.skipif(SIZE == 1, reason="it takes two ranks")


@pytest.fixture(scope="module", autouse=True)
def double_precision():
    """Rounding then stays far below any mistake."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)
    dist.destroy_process_group()


def momentum(model):
    return optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=0.01)


def adam(model):
    return optim.Adam(model.parameters(), lr=0.01)


def loss_of(model):
    return model(torch.randn(5, 6, dtype=next(model.parameters()).dtype)).abs().square().mean()


def one_step(model, optimizer):
    optimizer.zero_grad()
    loss = loss_of(model)
    loss.backward()
    optimizer.step()
    return loss.item()


def plain_loop(model, optimizer):
    return [one_step(model, optimizer) for _ in range(STEPS)]


def assert_same_as_ddp(
    loop=plain_loop, make=layers, make_optimizer=momentum, tolerance=1e-9, group=None, **ddp_options
):
    def outcome(wrap):
        torch.manual_seed(RANK)  # each rank has its own initial weights and data
        module = make()
        model, optimizer = wrap(module, make_optimizer(module))
        seen = loop(model, optimizer)
        gradients = [parameter.grad for parameter in model.parameters()]
        return seen, dict(model.state_dict()), optimizer.state_dict()["state"], gradients

    expected = outcome(lambda model, one: (DistributedDataParallel(model, process_group=GLOO, **ddp_options), one))
    torch.testing.assert_close(outcome(functools.partial(pace, group=group)), expected, rtol=tolerance, atol=tolerance)


def paced(make=layers, make_optimizer=momentum, **options):
    model = make()
    return pace(model, make_optimizer(model), **options)


def is_pending(parameter):
    return type(parameter) is not nn.Parameter


@pytest.mark.parametrize("name", "ASGD Adadelta Adafactor Adagrad Adam AdamW Adamax NAdam RAdam RMSprop SGD".split())
def test_optimizers_give_ddps_weights(name):
    assert_same_as_ddp(make_optimizer=lambda model: getattr(optim, name)(model.parameters(), lr=0.01), tolerance=1e-7)


def test_muon_gives_ddps_weights():
    assert_same_as_ddp(
        make=lambda: nn.Linear(6, 6, bias=False), make_optimizer=lambda one: optim.Muon(one.parameters())
    )


@pytest.mark.parametrize("option", ["foreach", "fused", "amsgrad"])
def test_variants_of_adamw_give_ddps_weights(option):
    assert_same_as_ddp(make_optimizer=lambda model: optim.AdamW(model.parameters(), **{option: True}))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.complex128])
def test_other_types_give_ddps_weights(dtype):
    def make():
        return nn.Sequential(nn.Linear(6, 8, dtype=dtype), nn.Linear(8, 6, dtype=dtype))

    assert_same_as_ddp(make=make, tolerance=8 * torch.finfo(dtype).eps)


@needs_peers
@pytest.mark.parametrize("set_to_none", [True, False])
@pytest.mark.parametrize("make_optimizer", [momentum, lambda model: optim.Adam(model.parameters(), foreach=True)])
def test_backward_step_and_zero_grad_do_not_wait_for_other_ranks(set_to_none, make_optimizer):
    model, optimizer = paced(make_optimizer=make_optimizer)
    for _ in range(3):
        loss = loss_of(model)
        if RANK != 0:
            dist.barrier(GLOO)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none)
        model.zero_grad(set_to_none)
        assert all(map(is_pending, model.parameters()))
        if RANK == 0:
            dist.barrier(GLOO)


def test_priorities_follow_the_order_of_use_and_not_of_definition():
    model, optimizer = paced(lambda: Custom(lambda self, x: self.b(self.a(self.c(x)))))
    one_step(model, optimizer)
    slots = sorted(model._averager.slots.values(), key=lambda slot: slot.transfer.priority)
    assert [slot.name[0] for slot in slots] == list("ccaabb")


@pytest.mark.parametrize("set_to_none", [True, False])
@pytest.mark.parametrize("place", ["first", "before backward", "last", "never"])
def test_zero_grad_may_stand_anywhere(place, set_to_none):
    def loop(model, optimizer):
        def zero_if(here):
            if place == here:
                optimizer.zero_grad(set_to_none)

        for _ in range(STEPS):
            zero_if("first")
            loss = loss_of(model)
            zero_if("before backward")
            loss.backward()
            optimizer.step()
            zero_if("last")

    assert_same_as_ddp(loop)


@pytest.mark.parametrize("as_tensor", [False, True])
@pytest.mark.parametrize("is_scheduler_older", [False, True])
@pytest.mark.filterwarnings("error")
def test_an_update_uses_the_settings_of_its_own_step_and_group(as_tensor, is_scheduler_older):
    schedulers = []

    def schedule(optimizer):
        schedulers.append(optim.lr_scheduler.OneCycleLR(optimizer, [0.1, 0.02], total_steps=10))

    def make_optimizer(model):
        groups = [{"params": model[0].parameters(), "weight_decay": 0.3}, {"params": model[2:].parameters()}]
        for group in groups:
            group["lr"] = torch.tensor(0.1) if as_tensor else 0.1
        optimizer = optim.AdamW(groups)
        if is_scheduler_older:
            schedule(optimizer)
        return optimizer

    def loop(model, optimizer):
        if not is_scheduler_older:
            schedule(optimizer)
        for _ in range(STEPS):
            one_step(model, optimizer)
            schedulers[-1].step()
            assert is_pending(model.module[0].weight) != isinstance(model, DistributedDataParallel)

    assert_same_as_ddp(loop, make_optimizer=make_optimizer)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_convolutions_with_batch_norm_train_and_evaluate_as_under_ddp(memory_format):
    def make():
        first = [nn.Linear(6, 32), nn.Unflatten(1, (2, 4, 4))]
        convolutions = [nn.Conv2d(2, 3, 3, padding=1), nn.BatchNorm2d(3), nn.Conv2d(3, 2, 1)]
        return nn.Sequential(*first, *convolutions).to(memory_format=memory_format)

    def loop(model, optimizer):
        losses = plain_loop(model, optimizer)
        with torch.no_grad():
            losses += [loss_of(model.eval()), loss_of(model)]
        return losses + plain_loop(model.train(), optimizer)

    assert_same_as_ddp(loop, make)


@pytest.mark.parametrize("name", MODELS)
def test_models_give_ddps_weights(name):
    assert_same_as_ddp(make=MODELS[name])


@pytest.mark.parametrize("set_to_none", [True, False])
def test_parameters_may_be_unused_on_some_ranks_or_on_all(set_to_none):
    def function(self, x):
        x = self.b(x) if (self.calls + RANK) % 3 == 0 else x
        return self.a(self.c(x) if self.calls == 2 else x)

    def loop(model, optimizer):
        for _ in range(2 * STEPS):
            optimizer.zero_grad(set_to_none)
            loss_of(model).backward()
            optimizer.step()

    assert_same_as_ddp(loop, lambda: Custom(function), adam, find_unused_parameters=True)


def test_a_frozen_parameter_may_be_thawed():
    model, optimizer = paced(partly_frozen)
    plain_loop(model, optimizer)
    before = model.module[2].weight.clone()
    plain_loop(model.requires_grad_(), optimizer)
    everyones = [torch.empty_like(before) for _ in range(SIZE)]
    dist.all_gather(everyones, model.module[2].weight.detach(), GLOO)
    assert not torch.equal(everyones[0], before) and all(torch.equal(one, everyones[0]) for one in everyones)


@pytest.mark.parametrize("syncs_each", [False, True])
def test_gradients_accumulate(syncs_each):
    def loop(model, optimizer):
        for _ in range(STEPS):
            optimizer.zero_grad()
            with contextlib.nullcontext() if syncs_each else model.no_sync():
                loss_of(model).backward()
                loss_of(model).backward()
            loss_of(model).backward()
            optimizer.step()

    def skips_last(self, x):
        return self.a(self.b(x) if self.calls % 3 else self.c(x))

    assert_same_as_ddp(loop)
    assert_same_as_ddp(loop, lambda: Custom(skips_last), find_unused_parameters=True)


def replace_gradient(model):
    model.module[0].weight.grad = 2 * model.module[0].weight.grad


def drop_gradient(model):
    model.module[0].weight.grad = None


BEFORE_STEP = {
    "clip norm": lambda model: nn.utils.clip_grad_norm_(model.parameters(), 0.01),
    "clip value": lambda model: nn.utils.clip_grad_value_(model.parameters(), 0.01),
    "scale one": lambda model: model.module[2].weight.grad.data.mul_(3).clone(),
    "replace one": replace_gradient,
    "drop one": drop_gradient,
    "zero all": lambda model: model.zero_grad(set_to_none=False),
    "read on one rank": lambda model: None if RANK else [one.grad.norm() for one in model.parameters()],
    "change a weight": lambda model: model.module[0].weight.data.mul_(0.5).clone(),
}


@pytest.mark.parametrize("name", BEFORE_STEP)
def test_code_between_backward_and_step_sees_averages(name):
    def loop(model, optimizer):
        seen = []
        for _ in range(STEPS):
            optimizer.zero_grad()
            loss_of(model).backward()
            seen.append(BEFORE_STEP[name](model))
            optimizer.step()
        return seen

    assert_same_as_ddp(loop)


def reloaded(value):
    file = io.BytesIO()
    torch.save(value, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


def evaluate(model, mode):
    with mode():
        return loss_of(model).item()


def in_autocast(model, _):
    with torch.autocast("cpu"):
        return loss_of(model.module).item()


AFTER_STEP = {
    "data": lambda model, _: [one.data.clone() for one in model.parameters()],
    "numpy": lambda model, _: model.module[0].bias.detach().numpy().copy(),
    "gradients": lambda model, _: [one.grad.clone() for one in model.parameters()],
    "clamp": lambda model, _: [one.data.clamp_(-0.2, 0.2).clone() for one in model.parameters()],
    "zero a weight": lambda model, _: nn.init.zeros_(model.module[0].bias).clone(),
    "state_dict": lambda model, _: reloaded(model.state_dict()),
    "deepcopy": lambda model, _: copy.deepcopy(model.module).state_dict(),
    "save": lambda model, _: reloaded(model.module).state_dict(),
    "optimizer's state": lambda model, optimizer: optimizer.state[model.module[0].bias]["exp_avg"].clone(),
    "optimizer's state_dict": lambda _, optimizer: reloaded(optimizer.state_dict())["state"],
    "optimizer's copy": lambda _, optimizer: copy.deepcopy(optimizer).state_dict()["state"],
    "saved optimizer": lambda _, optimizer: reloaded(optimizer).state_dict()["state"],
    "second step": lambda _, optimizer: optimizer.step(),
    "no_grad": lambda model, _: evaluate(model, torch.no_grad),
    "inference_mode": lambda model, _: evaluate(model, torch.inference_mode),
    "inference_mode, unwrapped": lambda model, _: evaluate(model.module, torch.inference_mode),
    "autocast": in_autocast,
    "torch.func": lambda model, _: torch.func.grad(lambda x: model.module(x).sum())(torch.ones(6)).detach(),
}


@pytest.mark.parametrize("name", AFTER_STEP)
def test_code_after_step_sees_the_update(name):
    def loop(model, optimizer):
        return [(one_step(model, optimizer), AFTER_STEP[name](model, optimizer)) for _ in range(STEPS)]

    assert_same_as_ddp(loop, make_optimizer=adam)


def test_references_that_were_taken_earlier_stay_current():
    def loop(model, optimizer):
        one_step(model, optimizer)
        first, second, third = model.module[::2]
        kept = [first.weight.detach(), first.bias.detach().numpy(), second.weight.grad, second.bias.grad.view(-1)]
        kept += [optimizer.state[third.weight]["exp_avg"], optimizer.state[third.bias]["exp_avg"].view(-1)]
        seen = []
        for _ in range(STEPS):
            optimizer.zero_grad(set_to_none=False)
            loss_of(model).backward()
            optimizer.step()
            seen.append([1 * one for one in kept])
        return seen

    assert_same_as_ddp(loop, make_optimizer=adam)


def test_a_checkpoint_replaces_pending_updates():
    def loop(model, optimizer):
        plain_loop(model, optimizer)
        saved = reloaded((model.state_dict(), optimizer.state_dict()))
        plain_loop(model, optimizer)
        optimizer.load_state_dict(saved[1])
        one_step(model, optimizer)
        model.load_state_dict(saved[0])
        return plain_loop(model, optimizer)

    assert_same_as_ddp(loop, make_optimizer=adam)


def test_the_loss_may_use_parameters_before_the_forward_pass():
    def loop(model, optimizer):
        for _ in range(STEPS):
            optimizer.zero_grad()
            (sum(one.square().sum() for one in model.parameters()) + loss_of(model)).backward()
            optimizer.step()

    assert_same_as_ddp(loop)


@pytest.mark.parametrize("fused", [False, True])
def test_grad_scaler_skips_the_step_in_which_one_rank_overflows(fused):
    def loop(model, optimizer):
        scaler = torch.amp.GradScaler("cpu", init_scale=4)
        for step in range(STEPS):
            optimizer.zero_grad()
            scaler.scale(loss_of(model) * (torch.inf if (step, RANK) == (1, 0) else 1)).backward()
            scaler.step(optimizer)
            scaler.update()
        assert scaler.get_scale() == 2

    assert_same_as_ddp(loop, lambda: layers().float(), lambda model: optim.Adam(model.parameters(), fused=fused), 1e-5)


def closure_loop(model, optimizer):
    x = torch.randn(5, 6)

    def closure():
        optimizer.zero_grad()
        loss = model(x).square().mean()
        loss.backward()
        return loss

    return [optimizer.step(closure).item() for _ in range(2)]


def test_step_takes_a_closure():
    assert_same_as_ddp(closure_loop)


def test_an_optimizer_that_needs_all_gradients_waits_for_them_and_says_so():
    with pytest.warns(UserWarning, match="LBFGS may need them together"):
        assert_same_as_ddp(closure_loop, make_optimizer=lambda model: optim.LBFGS(model.parameters(), 0.1, 3))


def test_the_program_can_vouch_for_its_own_optimizer():
    class Own(optim.SGD):
        pass

    model, optimizer = paced(make_optimizer=lambda model: Own(model.parameters()), per_parameter=True)
    one_step(model, optimizer)
    assert all(map(is_pending, model.parameters()))
    model.wait()
    assert not any(map(is_pending, model.parameters()))


def test_a_step_hook_runs_once_and_sees_the_update():
    def loop(model, optimizer):
        seen = []
        optimizer.register_step_post_hook(lambda *_: seen.append(model.module[0].bias.clone()))
        return plain_loop(model, optimizer), seen

    assert_same_as_ddp(loop)


def test_a_second_optimizer_may_train_the_rest_of_the_model():
    def loop(model, optimizer):
        second = adam(model.module[2:])
        for _ in range(STEPS):
            second.zero_grad()
            one_step(model, optimizer)
            second.step()

    assert_same_as_ddp(loop, make_optimizer=lambda model: momentum(model[0]))


def test_two_models_may_be_paced_at_once():
    def loop(model, optimizer):
        other = paced()
        return [(one_step(model, optimizer), one_step(*other)) for _ in range(STEPS)]

    assert_same_as_ddp(loop)


def test_a_copy_can_be_evaluated_but_not_trained():
    model, optimizer = paced()
    one_step(model, optimizer)
    for twin in copy.deepcopy(model), reloaded(model):
        with torch.no_grad():
            assert torch.equal(twin(torch.ones(6)), model(torch.ones(6)))
        with pytest.raises(tenon.UsageError, match="copy of a paced model"):
            loss_of(twin)


def test_one_rank_may_run_a_backward_pass_of_its_own_between_steps():
    def loop(model, optimizer):
        for _ in range(STEPS):
            one_step(model, optimizer)
            if RANK == 0:
                model.module(torch.ones(6)).sum().backward()
        optimizer.zero_grad()

    assert_same_as_ddp(loop)


def test_a_model_that_is_dropped_with_pending_updates_is_freed():
    model, optimizer = paced()
    plain_loop(model, optimizer)
    weight = weakref.ref(model.module[0].weight)
    del model, optimizer
    gc.collect()
    assert weight() is None


def test_a_module_can_be_paced_again_once_the_wrapper_and_the_optimizer_are_gone():
    module = layers()
    one_step(*pace(module, momentum(module)))
    model, optimizer = pace(module, adam(module))
    one_step(model, optimizer)
    assert all(map(is_pending, module.parameters()))
    with pytest.raises(tenon.UsageError, match="paced already"):
        pace(module, adam(module))


def test_the_plain_step_of_an_optimizer_that_was_not_paced_sees_averages():
    assert_same_as_ddp(lambda model, _: plain_loop(model, adam(model)))


def test_pending_updates_outlast_their_process_group():
    group = dist.new_group()

    def loop(model, optimizer):
        plain_loop(model, optimizer)
        if not isinstance(model, DistributedDataParallel):
            dist.destroy_process_group(group)

    assert_same_as_ddp(loop, group=group)


def test_code_that_bypasses_the_guard_reads_no_stale_value_and_is_refused():
    def function(self, x):
        with torch._C.DisableTorchFunctionSubclass():
            return self.a(x)

    model, optimizer = paced(lambda: Custom(function))
    one_step(model, optimizer)
    loss = loss_of(model)
    assert loss.isnan()
    with pytest.raises(tenon.UsageError, match="used without its last update"):
        loss.backward()


def step_after_no_sync(model, optimizer):
    with model.no_sync():
        one_step(model, optimizer)


def reuse_under_reentrant_checkpoint(model, _):
    loss_of(model)
    layer = model.module[2]
    layer(checkpoint(layer, torch.ones(8, requires_grad=True), use_reentrant=True)).sum().backward()


MISUSES = {
    "outside no_sync": step_after_no_sync,
    "use_reentrant=False": reuse_under_reentrant_checkpoint,
    "replaced or converted": lambda model, _: loss_of(model.float()),
    "converted to another dtype": lambda model, _: loss_of(model.float().double()).backward(),
    "through the model that pace": lambda model, optimizer: one_step(model.module, optimizer),
    "create_graph": lambda model, _: loss_of(model).backward(create_graph=True),
    "is sparse": lambda model, _: functional.embedding(torch.tensor(1), model.module[0].weight, sparse=True)[
        0
    ].backward(),
    "optimiser is paced already": lambda _, optimizer: pace(layers(), optimizer),
    "in that order": lambda model, optimizer: pace(optimizer, model),
    "sparse gradients": lambda *_: paced(lambda: nn.Embedding(3, 3, sparse=True)),
    "no shape yet": lambda *_: paced(lambda: nn.LazyLinear(3)),
    "on the CPU": lambda *_: paced(lambda: nn.Linear(3, 3, device="meta")),
    "TorchScript": lambda *_: paced(lambda: torch.jit.script(nn.Linear(3, 3))),
    "replaces DistributedDataParallel": lambda *_: paced(lambda: DistributedDataParallel(layers())),
    'needs "tenon"': lambda *_: paced(group=GLOO),
}


@pytest.mark.parametrize("message", MISUSES)
@pytest.mark.filterwarnings("ignore")
def test_what_cannot_be_paced_is_refused(message):
    with pytest.raises(tenon.UsageError, match=message):
        MISUSES[message](*paced())


@needs_peers
def test_all_ranks_refuse_models_that_differ():
    with pytest.raises(tenon.UsageError, match=r"Rank 0 has 'weight'.*\[2, 3\].*rank 1 has 'weight'.*\[3, 3\]"):
        paced(lambda: nn.Linear(3, 2 + RANK))


@needs_peers
def test_a_late_rank_gives_a_timeout_after_which_training_can_go_on():
    model, optimizer = paced()
    if RANK == 0:
        one_step(model, optimizer)
        channel = model._averager.channel
        assert channel.timeout == 60
        channel.timeout = 0.05
        for _ in range(2):
            with pytest.raises(tenon.Timeout, match="gradient of '0.weight'"):
                loss_of(model)
        channel.timeout = 60
    dist.barrier(GLOO)
    if RANK != 0:
        one_step(model, optimizer)
    mine = model.module[0].weight.detach()
    first = mine.clone()
    dist.broadcast(first, 0, GLOO)
    assert torch.equal(mine, first)
