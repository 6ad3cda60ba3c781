"""Makes a tensor wait for its value.

A guarded tensor keeps its identity, but has a subclass whose `__torch_function__` sees each use of it, wherever that
is. The first use that needs the value calls the guard's function, which removes the guard. Compiled code can bypass
`__torch_function__`, so a guarded tensor also points at NaNs: such code never reads a value that looks right.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, SupportsIndex

import torch
from torch import Tensor, nn
from torch._compile import _disable_dynamo

_GUARD = "_tenon_guard"

_PROPERTIES = "device dtype grad grad_fn is_cpu is_cuda is_leaf is_meta is_sparse layout ndim requires_grad shape"
_METHODS = "__len__ dim element_size is_complex is_contiguous is_floating_point numel requires_grad_ size stride"
_NEED_NO_VALUE = {
    *(getattr(getattr(Tensor, name), access) for name in _PROPERTIES.split() for access in ("__get__", "__set__")),
    *(getattr(Tensor, name) for name in _METHODS.split()),
    torch.is_complex,
    torch.is_floating_point,
}
_ZEROING = {Tensor.zero_, torch._foreach_zero_}

_nans: dict[torch.dtype, Tensor] = {}


@dataclass
class _Guard:
    kind: type[Tensor]
    data: Tensor
    wait: Callable[[], None]
    is_gradient: bool


def _guarded_among(values: object) -> Iterator[Tensor]:
    if isinstance(values, _GuardedTensor):
        yield values
    elif isinstance(values, list | tuple | dict):
        for value in values.values() if isinstance(values, dict) else values:
            yield from _guarded_among(value)


@_disable_dynamo
def wait_for(tensor: Tensor, is_zeroed: bool = False) -> None:
    """Returns at once if the tensor has no guard."""
    if (found := vars(tensor).get(_GUARD)) is not None:
        release(tensor) if is_zeroed and found.is_gradient else found.wait()


class _GuardedTensor(Tensor):
    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., object],
        types: object,
        args: tuple[object, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        if func in _NEED_NO_VALUE:
            with torch._C.DisableTorchFunctionSubclass():
                return func(*args, **(kwargs or {}))
        for tensor in _guarded_among((args, kwargs)):
            wait_for(tensor, func in _ZEROING)
        return func(*args, **(kwargs or {}))

    # Parameter's own versions of these two look at the class and the attributes before they touch the value.
    def __deepcopy__(self, memo: dict[int, object]) -> Tensor:
        wait_for(self)
        return copy.deepcopy(self, memo)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        wait_for(self)
        return self.__reduce_ex__(protocol)


class _GuardedParameter(_GuardedTensor, nn.Parameter):
    pass


def _nans_like(tensor: Tensor) -> Tensor:
    """All guarded tensors of a dtype share this memory."""
    extent = tensor.untyped_storage().nbytes() // tensor.element_size()
    if tensor.dtype not in _nans or len(_nans[tensor.dtype]) < extent:
        _nans[tensor.dtype] = torch.full((extent,), torch.nan, dtype=tensor.dtype, device="cpu")
    return _nans[tensor.dtype].as_strided(tensor.shape, tensor.stride())


def _storage_users(tensor: Tensor) -> int:
    return torch._C._storage_Use_Count(tensor.untyped_storage()._cdata)


_SOLE_USER = _storage_users(torch.empty(1, device="cpu"))


def can_guard(tensor: Tensor) -> bool:
    """False if the value could be read without this tensor: through a view, a NumPy array or shared memory."""
    return (
        type(tensor) in (Tensor, nn.Parameter)
        and (tensor.is_floating_point() or tensor.is_complex())
        and _storage_users(tensor) == _SOLE_USER
        and not tensor.untyped_storage().is_shared()
    )


def guard(tensor: Tensor, wait: Callable[[], None], *, is_gradient: bool = False) -> None:
    """`wait` must call `release`, or raise. Zeroing a gradient releases it without that call."""
    vars(tensor)[_GUARD] = _Guard(type(tensor), tensor.data, wait, is_gradient)
    tensor.data = _nans_like(tensor)
    tensor.__class__ = _GuardedParameter if type(tensor) is nn.Parameter else _GuardedTensor


def is_guarded(tensor: Tensor | None) -> bool:
    return isinstance(tensor, _GuardedTensor)


def release(tensor: Tensor) -> None:
    """Gives the tensor its class and its memory back."""
    found = vars(tensor).pop(_GUARD)
    tensor.__class__ = found.kind
    tensor.data = found.data
