"""Changes an optimiser so that `step` defers each parameter's update until the parameter is needed."""

import copy
import functools
import sys
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, SupportsIndex

import torch
from torch import Tensor, optim
from torch._compile import _disable_dynamo

from tenon.torch._gradients import Averager

_PER_PARAMETER = "ASGD Adadelta Adafactor Adagrad Adam AdamW Adamax Muon NAdam RAdam RMSprop Rprop SGD".split()
_HOOKS = "_optimizer_step_pre_hooks", "_optimizer_step_post_hooks"


def is_per_parameter(optimizer: optim.Optimizer) -> bool:
    """Whether it is known to update each parameter from nothing but its own gradient, state and group."""
    return any(type(optimizer) is getattr(optim, name, None) for name in _PER_PARAMETER)


def defer_steps(optimizer: optim.Optimizer, averager: Averager, per_parameter: bool) -> None:
    """Works in place, so that a scheduler which already has the optimiser goes on working."""
    if hasattr(vars(optimizer).get("step"), "_wrapped_by_lr_sched"):
        del optimizer.step  # a scheduler's wrapper, which would call the plain class
    vars(optimizer).update(_plain_class=type(optimizer), _averager=averager, _per_parameter=per_parameter)
    optimizer.__class__ = type(type(optimizer).__name__, (PacedOptimizer, type(optimizer)), {})


class PacedOptimizer:
    """Goes before the optimiser's own class."""

    param_groups: list[dict[str, Any]]
    _plain_class: type[optim.Optimizer]
    _averager: Averager
    _per_parameter: bool

    @property
    def state(self) -> object:
        for slot in list(self._averager.deferred):
            slot.finish()
        return vars(self)["state"]

    @state.setter
    def state(self, state: object) -> None:
        self._averager.finish()
        vars(self)["state"] = state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._averager.finish()
        super().load_state_dict(state_dict)  # type: ignore[misc]

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        """A copy is a plain optimiser."""
        return object.__new__, (self._plain_class,), self.__getstate__()

    @_disable_dynamo
    def step(self, closure: Callable[[], object] | None = None, **options: object) -> object:
        self._opt_called = True  # schedulers look for this
        if options or not self._per_parameter or self._has_step_hooks():
            self._averager.begin_step()
            self._averager.finish()
            return super().step(*([] if closure is None else [closure]), **options)  # type: ignore[misc]
        with torch.enable_grad():
            loss = None if closure is None else closure()
        self._averager.begin_step()
        self._defer_updates()
        return loss

    vars(step).update(hooked=True, _wrapped_by_lr_sched=True)  # or else PyTorch wraps it again

    def _has_step_hooks(self) -> bool:
        """Such hooks expect one call for all parameters."""
        module = sys.modules[optim.Optimizer.__module__]
        has_global = module._global_optimizer_pre_hooks or module._global_optimizer_post_hooks
        return bool(has_global) or any(getattr(self, name) for name in _HOOKS)

    def _defer_updates(self) -> None:
        attributes = {**vars(self), **{name: OrderedDict() for name in _HOOKS}}
        del attributes["_averager"]
        for group in self.param_groups:
            # A scheduler changes the group before the updates run, and changes a tensor in place.
            settings = copy.deepcopy({key: group[key] for key in group if key not in ("params", "param_names")})
            update = functools.partial(_update, self._plain_class, attributes, settings)
            at_once = []
            for parameter in group["params"]:
                slot = self._averager.slots.get(id(parameter))
                state = [one for one in attributes["state"].get(parameter, {}).values() if isinstance(one, Tensor)]
                if slot is not None and slot.defer(functools.partial(update, [parameter]), state):
                    continue
                if slot is not None:
                    slot.finish()
                at_once.append(parameter)
            if at_once:
                update(at_once)


def _update(
    plain: type[optim.Optimizer], attributes: dict[str, Any], settings: dict[str, Any], parameters: list[Tensor]
) -> None:
    """Steps an optimiser that has only these parameters, and shares the real one's state."""
    optimizer = object.__new__(plain)
    vars(optimizer).update(attributes, param_groups=[{**settings, "params": parameters}])
    plain.step(optimizer)
