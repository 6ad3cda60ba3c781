"""Data-parallel training in which the next forward pass starts while gradients are still travelling."""

import contextlib
import itertools
import warnings
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn, optim
from torch._compile import _disable_dynamo

from tenon.errors import UsageError
from tenon.torch import _guards, _optimizer
from tenon.torch._gradients import Averager, Channel
from tenon.torch._groups import team_of, timeout_of

OptimizerT = TypeVar("OptimizerT", bound=optim.Optimizer)

_model_numbers = itertools.count()
_averagers: weakref.WeakSet[Averager] = weakref.WeakSet()


class PacedModel(nn.Module):
    """What `pace` makes of a model. As in DistributedDataParallel, the model itself is `module`.

    A copy, by `copy.deepcopy` or `torch.save`, belongs to no process group. It can be evaluated, but not trained.
    """

    def __init__(self, module: nn.Module, averager: Averager, broadcast_buffers: bool) -> None:
        super().__init__()
        self.module = module
        self.training = module.training
        self.broadcast_buffers = broadcast_buffers
        self._averager: Averager | None = averager
        self._layout = _layout_of(module)
        self._has_compiled_parts = any(one._compiled_call_impl or hasattr(one, "_orig_mod") for one in module.modules())
        self._are_buffers_due = True

    def forward(self, *args: object, **kwargs: object) -> Any:  # noqa: ANN401
        if self._averager is not None:
            self._prepare(self._averager, torch.compiler.is_compiling())
        elif torch.is_grad_enabled() and any(parameter.requires_grad for parameter in self.parameters()):
            raise UsageError("a copy of a paced model is not paced. Use torch.no_grad(), or pace() its `module`")
        return self.module(*args, **kwargs)

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Backward passes in this block only add to the local gradients. The next one outside it averages the sum."""
        if self._averager is None:
            yield
            return
        earlier, self._averager.is_accumulating = self._averager.is_accumulating, True
        try:
            yield
        finally:
            self._averager.is_accumulating = earlier

    def wait(self) -> None:
        """Not collective. Waits for all gradients, and applies all deferred updates, as their first use would."""
        if self._averager is not None:
            self._averager.finish()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_averager": None}

    @_disable_dynamo
    def _prepare(self, averager: Averager, is_compiling: bool) -> None:
        if _layout_of(self.module) != self._layout:
            raise UsageError("the model's parameters have been replaced or converted. Do that before pace()")
        if self.broadcast_buffers and self._are_buffers_due:
            _broadcast(self.module.buffers(), averager.channel, "buffers")
        averager.expects_backward |= torch.is_grad_enabled()
        self._are_buffers_due = torch.is_grad_enabled() and not averager.is_accumulating
        # A guarded tensor would break a compiled graph, and turn PyTorch's fast paths for inference off.
        if is_compiling or self._has_compiled_parts or not torch.is_grad_enabled():
            averager.finish()


def pace(
    model: nn.Module,
    optimizer: OptimizerT,
    group: dist.ProcessGroup | None = None,
    *,
    broadcast_buffers: bool = True,
    per_parameter: bool | None = None,
) -> tuple[PacedModel, OptimizerT]:
    """Collective. Use it in place of DistributedDataParallel, on a process group of the backend "tenon":

        model, optimizer = tenon.torch.pace(model, optimizer)

    Gradients are averaged in the order in which the forward pass needs them. `backward` and `step` do not wait for
    that: each parameter is updated when it is next used. All ranks start from rank 0's parameters, and with
    `broadcast_buffers` each forward pass starts from its buffers.

    `per_parameter` says whether the optimiser may be stepped for one parameter at a time. That is known for those of
    torch.optim. Where it may not, `step` waits for all gradients.
    """
    team = team_of(group)
    _check_supported(model, optimizer)
    tensors = {**dict(model.named_parameters()), **dict(model.named_buffers())}
    described = [f"'{name}': {one.dtype}, {list(one.shape)}, strides {one.stride()}" for name, one in tensors.items()]
    numbers, descriptions = zip(*team.allgather_object((next(_model_numbers), described)), strict=True)
    _check_same(descriptions)

    channel = Channel(team, f"model{numbers[0]}.", timeout_of(group).total_seconds())
    for name, parameter in model.named_parameters():
        _broadcast([parameter], channel, name)
    _broadcast(model.buffers(), channel, "buffers")

    if per_parameter is None:
        per_parameter = _optimizer.is_per_parameter(optimizer)
        if not per_parameter:
            warnings.warn(
                f"step() will wait for all gradients, because {type(optimizer).__name__} may need them together. "
                "Give pace() per_parameter=True if it does not, or False to silence this",
                stacklevel=2,
            )
    trainable = {name: one for name, one in model.named_parameters() if one.is_floating_point() or one.is_complex()}
    averager = Averager(trainable, channel)
    _averagers.add(averager)
    _optimizer.defer_steps(optimizer, averager, per_parameter)
    return PacedModel(model, averager, broadcast_buffers), optimizer


def _check_supported(model: nn.Module, optimizer: optim.Optimizer) -> None:
    if not isinstance(model, nn.Module) or not isinstance(optimizer, optim.Optimizer):
        raise UsageError("pace() takes a torch.nn.Module and a torch.optim.Optimizer, in that order")
    if isinstance(optimizer, _optimizer.PacedOptimizer):
        raise UsageError("this optimiser is paced already. Put all its parameters in one module, and pace that once")
    for module in model.modules():
        if isinstance(module, nn.parallel.DistributedDataParallel):
            raise UsageError("pace() replaces DistributedDataParallel. Give it the model itself")
        if isinstance(module, torch.jit.ScriptModule):
            raise UsageError("TorchScript cannot wait for a parameter. Give pace() the model that was scripted")
        if isinstance(module, nn.Embedding | nn.EmbeddingBag) and module.sparse:
            raise UsageError(f"{module} has sparse gradients. Use sparse=False, or DistributedDataParallel")
    for name, parameter in model.named_parameters():
        if nn.parameter.is_lazy(parameter):
            raise UsageError(f"'{name}' has no shape yet. Run one forward pass before pace()")
        _guards.wait_for(parameter)  # an earlier paced model may have left an update
        if type(parameter) is not nn.Parameter or not parameter.is_cpu or parameter.layout != torch.strided:
            raise UsageError(f"'{name}' is no plain, dense Parameter on the CPU. Use DistributedDataParallel")
        if any(id(parameter) in averager.slots for averager in _averagers):
            raise UsageError(f"'{name}' is paced already. Delete the earlier paced model and its optimiser first")


def _check_same(descriptions: Iterable[list[str]]) -> None:
    first, *others = descriptions
    for rank, other in enumerate(others, start=1):
        for ours, theirs in itertools.zip_longest(first, other, fillvalue="nothing"):
            if ours != theirs:
                raise UsageError(f"the ranks' models differ. Rank 0 has {ours}, where rank {rank} has {theirs}")


def _layout_of(module: nn.Module) -> list[object]:
    with torch._C.DisableTorchFunctionSubclass():
        return [(id(one), one.dtype, one.shape, one.stride()) for one in module.parameters()]


def _broadcast(tensors: Iterable[Tensor], channel: Channel, name: str) -> None:
    """Gives all ranks rank 0's values, in one call that overtakes the gradients."""
    # The widest come first, so that each is aligned.
    values = sorted((one.data for one in tensors if one.numel()), key=lambda one: -one.element_size())
    if not values or channel.team.size == 1:
        return
    packed = torch.empty(sum(one.nbytes for one in values), dtype=torch.uint8, device="cpu")
    pieces = packed.split_with_sizes([one.nbytes for one in values])
    pairs = [(one, piece.view(one.dtype).view(one.shape)) for one, piece in zip(values, pieces, strict=True)]
    if channel.team.rank == 0:
        for value, piece in pairs:
            piece.copy_(value)
    channel.wait(channel.team.broadcast_async(packed, 0, name=f"{channel.prefix}({name})"), f"rank 0's {name}")
    if channel.team.rank != 0:
        for value, piece in pairs:
            value.copy_(piece)
