"""Averages a model's gradients over a team, as named allreduces that nobody waits for until the result is needed.

    backward reaches a parameter   its gradient, divided by the number of ranks, is copied to a buffer and submitted
    backward ends                  the ranks tell each other which parameters they used, and each `.grad` gets a guard
    optimizer.step()               the parameter and its optimiser state get guards, and the update is put aside
    a guarded tensor is used       it waits for the average, which then fills `.grad` or updates the parameter

Only the first two steps communicate. So ranks may differ in what they read, and when.
"""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn
from torch._compile import _disable_dynamo
from torch.utils._python_dispatch import _disable_current_modes

from tenon.errors import Timeout, UsageError
from tenon.future import Future
from tenon.team import Team
from tenon.torch import _guards


@contextlib.contextmanager
def _outside_callers_modes() -> Iterator[None]:
    """An update runs in the middle of the program's code, but must not see its autocast, inference mode or the like."""
    with (
        torch.inference_mode(False),
        torch.no_grad(),
        torch._C._DisableAutocast(),
        torch._C._DisableFuncTorch(),
        _disable_current_modes(),
    ):
        yield


class Channel:
    """A model's named calls, with a prefix that no other model on the team has, and the process group's timeout."""

    def __init__(self, team: Team, prefix: str, timeout: float) -> None:
        self.team = team
        self.prefix = prefix
        self.timeout = timeout

    def start_sum(self, tensor: Tensor, name: str, priority: int) -> Future[object]:
        """The tensor must have no gaps, and the same strides on all ranks."""
        flat = tensor.as_strided((tensor.numel(),), (1,))
        flat = torch.view_as_real(flat) if flat.is_complex() else flat
        return self.team.allreduce_async(flat, "sum", name=self.prefix + name, priority=priority)

    def wait(self, call: Future[object], what: str) -> None:
        try:
            call.result(self.timeout)
        except Timeout as error:
            raise Timeout(f"waiting for {what}, which needs the same passes on every rank: {error}") from None


class Transfer:
    """One average on its way to a `.grad`.

    The gradient's guard holds this, so it must not lead to the parameter: the garbage collector cannot see that cycle.
    """

    def __init__(self, average: Tensor, name: str, priority: int, channel: Channel) -> None:
        self.average = average
        self.priority = priority
        self.call = channel.start_sum(average, name, priority)
        self._wait = functools.partial(channel.wait, self.call, f"the gradient of '{name}'")
        self._gradient: Callable[[], Tensor | None] = lambda: None  # weak: a dropped `.grad` need not be filled

    def deliver_to(self, gradient: Tensor) -> None:
        if _guards.can_guard(gradient):
            _guards.guard(gradient, self.finish, is_gradient=True)
            self._gradient = weakref.ref(gradient)
        else:
            self._wait()
            gradient.copy_(self.average)

    def is_awaited_by(self, gradient: Tensor | None) -> bool:
        return gradient is self._gradient() and _guards.is_guarded(gradient)

    def finish(self) -> None:
        self._wait()
        gradient = self._gradient()
        if gradient is not None and _guards.is_guarded(gradient):
            with _outside_callers_modes():
                _guards.release(gradient)
                gradient.copy_(self.average)


class Slot:
    """One parameter, with its transfer and its deferred update."""

    def __init__(self, name: str, parameter: nn.Parameter, channel: Channel, deferred: dict["Slot", Transfer]) -> None:
        self.name = name
        self.parameter = parameter
        self.is_local = False  # `.grad` holds a part that has not been submitted
        self.has_seen_node = False  # the hook before the current accumulation has run
        self.transfer: Transfer | None = None
        self._channel = channel
        self._deferred = deferred  # the model's slots that have an update
        self._average: Tensor | None = None
        self._update: Callable[[], object] | None = None
        self._updated: list[Tensor] = []

    def submit(self, priority: int) -> Transfer:
        self.finish()
        if self._average is None:
            self._average = torch.empty_like(self.parameter)
        if self.parameter.grad is None:
            self.parameter.grad = torch.zeros_like(self.parameter)
        torch.div(self.parameter.grad.detach(), self._channel.team.size, out=self._average)
        self.transfer = Transfer(self._average, self.name, priority, self._channel)
        self.is_local = False
        return self.transfer

    def defer(self, update: Callable[[], object], state: list[Tensor]) -> bool:
        """Puts aside an update of the parameter and its `state`, and returns True, if nothing could tell."""
        if self.transfer is None or not self.transfer.is_awaited_by(self.parameter.grad):
            return False
        updated = [self.parameter, *state]
        if not all(map(_guards.can_guard, updated)):
            return False
        torch.autograd.graph.increment_version(self.parameter)  # so autograd refuses an older graph, as it would have
        for tensor in updated:
            _guards.guard(tensor, self.finish)
        self._update, self._updated = update, updated
        self._deferred[self] = self.transfer
        return True

    def finish(self) -> None:
        """Waits for the transfer, and removes all guards. If the wait fails they stay, and the next use tries again."""
        if self.transfer is None:
            return
        while not self.transfer.call.done() and (other := self._other_arrival()):
            other.finish()
        self.transfer.finish()
        self.transfer = None
        if self._update is not None:
            with _outside_callers_modes():
                self._apply(self._update)

    def _other_arrival(self) -> "Slot | None":
        """A slot whose update can fill the time of a wait. The last layers were sent first."""
        last_first = reversed(self._deferred.items())
        return next((slot for slot, transfer in last_first if slot is not self and transfer.call.done()), None)

    def _apply(self, update: Callable[[], object]) -> None:
        self._update = None
        del self._deferred[self]
        while self._updated:
            _guards.release(self._updated.pop())
        gradient, self.parameter.grad = self.parameter.grad, self._average
        try:
            update()
        finally:
            self.parameter.grad = gradient


class Averager:
    """Follows the backward passes of one model, for as long as this object lives."""

    def __init__(self, parameters: dict[str, nn.Parameter], channel: Channel) -> None:
        self.channel = channel
        self.is_accumulating = False  # under no_sync
        self.expects_backward = False  # the wrapper has run a forward pass, with gradients, since the last step
        self.deferred: dict[Slot, Transfer] = {}
        self.slots = {id(one): Slot(name, one, channel, self.deferred) for name, one in parameters.items()}
        self._submitted: dict[Slot, Transfer] = {}  # by the backward pass that is running
        self._usage: Future[object] | None = None
        self._nodes = [self._hook(slot) for slot in self.slots.values()]  # a parameter holds its node only weakly

    def finish(self) -> None:
        for slot in self.slots.values():
            slot.finish()

    def begin_step(self) -> None:
        """Raises unless each `.grad` is an average, or will be."""
        self.expects_backward = False
        if self._submitted:
            raise UsageError("a backward pass has not ended, so the ranks may be out of step. Restart the job")
        for slot in self.slots.values():
            if slot.is_local and slot.parameter.grad is not None:
                raise UsageError(
                    f"the gradient of '{slot.name}' has not been averaged. "
                    "Run the last pass before step() outside no_sync(), and through the model that pace() returned"
                )

    def _hook(self, slot: Slot) -> torch.autograd.graph.Node:
        """Hooks the node that adds to `.grad`, also for a frozen parameter, which may be thawed."""
        was_trained = slot.parameter.requires_grad
        node = torch.autograd.graph.get_gradient_edge(slot.parameter.requires_grad_()).node
        this, key = weakref.proxy(self), id(slot.parameter)  # the garbage collector cannot see a cycle through a node
        before = node.register_prehook(lambda _: this._before_accumulating(this.slots[key]))
        after = node.register_hook(lambda *_: this._after_accumulating(this.slots[key]))
        check = slot.parameter.register_post_accumulate_grad_hook(  # type: ignore[no-untyped-call]
            lambda _: this._check_node(this.slots[key])
        )
        slot.parameter.requires_grad_(was_trained)
        for handle in before, after, check:
            weakref.finalize(self, handle.remove)
        return node

    @_disable_dynamo
    def _before_accumulating(self, slot: Slot) -> None:
        if slot in self._submitted:
            raise UsageError(
                f"'{slot.name}' got two gradients in one backward pass, or an earlier pass has failed. "
                "If it is used under checkpoint(), give that use_reentrant=False"
            )
        if _guards.is_guarded(slot.parameter):
            raise UsageError(
                f"'{slot.name}' was used without its last update: before step(), or by compiled code. "
                "Call the model's wait() after step(), or give such code `parameter.view_as(parameter)`"
            )
        slot.finish()
        slot.has_seen_node = True

    @_disable_dynamo
    def _check_node(self, slot: Slot) -> None:
        """A parameter that is converted, even back to its dtype, gets a new node without the hooks."""
        if not slot.has_seen_node:
            raise UsageError(f"'{slot.name}' has been converted to another dtype or device. Do that before pace()")
        slot.has_seen_node = False

    @_disable_dynamo
    def _after_accumulating(self, slot: Slot) -> None:
        gradient = slot.parameter.grad
        if gradient is None:
            return
        if gradient.layout != torch.strided:
            raise UsageError(f"the gradient of '{slot.name}' is sparse. Use sparse=False, or DistributedDataParallel")
        if gradient.requires_grad:
            raise UsageError("backward(create_graph=True) cannot be paced. Use torch.autograd.grad for that pass")
        slot.is_local = True
        if self.is_accumulating or not self.expects_backward:
            return
        if not self._submitted:
            self._await_end_of_backward()
        # Autograd finishes the parameters in the reverse order of their first use in the forward pass.
        self._submitted[slot] = slot.submit(priority=len(self.slots) - len(self._submitted))

    def _await_end_of_backward(self) -> None:
        torch.autograd.Variable._execution_engine.queue_callback(self._end_backward)

    @_disable_dynamo
    def _end_backward(self) -> None:
        if (outer := torch._C._current_autograd_node()) is not None:  # a reentrant checkpoint's inner pass has ended

            def resume(*_: object) -> None:
                handle.remove()
                self._await_end_of_backward()

            handle = outer.register_hook(resume)
            return
        self._submit_unreached()
        submitted, self._submitted = self._submitted, {}
        for slot, transfer in submitted.items():
            if slot.parameter.grad is not None:
                transfer.deliver_to(slot.parameter.grad)

    def _submit_unreached(self) -> None:
        """Submits what this pass has not reached, if any rank has a gradient for it. Only then does this wait."""
        slots = self.slots.values()
        has_gradient = [one in self._submitted or (one.is_local and one.parameter.grad is not None) for one in slots]
        users = torch.tensor(has_gradient, dtype=torch.int32, device="cpu")
        wait = functools.partial(self.channel.wait, what="the end of a backward pass")
        if self._usage is not None:
            wait(self._usage)
        self._usage = self.channel.start_sum(users, "(usage)", priority=0)
        for index, slot in enumerate(slots):
            if slot not in self._submitted and (slot.parameter.requires_grad or has_gradient[index]):
                wait(self._usage)
                if users[index]:
                    self._submitted[slot] = slot.submit(priority=index + 1)
