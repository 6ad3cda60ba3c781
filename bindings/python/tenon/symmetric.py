"""Arrays that other ranks read and write without their owner's help."""

from __future__ import annotations

import math
import operator
import sys
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from tenon import _core
from tenon._types import Array
from tenon.errors import DtypeError, Timeout, UsageError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

Index: TypeAlias = int | tuple[int, ...]
Number: TypeAlias = Any  # an int or a float, as the array's dtype says


class Symmetric:
    """An array that every rank of a team holds. Team.allocate makes one.

    An index is a tuple with one number for each axis, or a single number that counts all elements in C order. A put or
    an atomic that returns nothing has taken effect after the next barrier or Runtime.flush. The memory is freed once
    every rank has dropped the array and all views of it.
    """

    def __init__(self, team: _core.Team, shape: int | Sequence[int], dtype: DTypeLike) -> None:
        import numpy as np  # a program without symmetric arrays starts sooner

        sample = np.empty(0, dtype)
        lengths = (*map(operator.index, np.atleast_1d(shape).tolist()), *sample.shape[1:])  # a dtype may have axes
        if min(lengths, default=0) < 0 or math.prod(lengths) > sys.maxsize:
            raise UsageError(f"no array can have the shape {lengths}")
        self._array = _core.Array.allocate(team, math.prod(lengths), sample)
        self._local = self._array.bytes().view(sample.dtype).reshape(lengths)

    def __repr__(self) -> str:
        return f"<tenon.Symmetric: shape {self._local.shape}, {self._local.dtype}>"

    @property
    def local(self) -> NDArray[Any]:
        """This rank's part. It and its views keep the memory alive, even after the Runtime has been closed."""
        return self._local

    @local.setter
    def local(self, array: NDArray[Any]) -> None:
        if array is not self._local:  # `local += 1` assigns the same array
            raise AttributeError("other ranks would not see another array. Fill this one, with `local[...] = values`")

    def put(self, rank: int, index: Index, data: Array) -> None:
        """Writes `data`, an array of the same dtype or a single number, to that rank's elements from `index` on."""
        self._array.put(rank, self._flat(index), self._as_array(data))

    def get(self, rank: int, index: Index = 0, count: int | None = None, *, out: Array = None) -> Array:
        """Copies that rank's elements from `index` on: `count` of them, as many as fill `out`, or else all."""
        import numpy as np

        start = self._flat(index)
        if out is None:
            if count is not None and not 0 <= count <= self._local.size:
                raise UsageError(f"count is {count}, and the symmetric array has {self._local.size} elements")
            rest = self._local.shape if start == 0 else max(self._local.size - start, 0)
            out = np.empty(rest if count is None else count, self._local.dtype)
        elif count is not None:
            raise UsageError("get takes `count` or `out`, and not both")
        self._array.get(rank, start, out)
        return out

    def put_signal(
        self,
        rank: int,
        index: Index,
        data: Array,
        signals: Symmetric,
        signal_index: Index,
        signal: int = 1,
        op: Literal["set", "add"] = "set",
    ) -> None:
        """A put, and then an atomic on that rank's `signals`. A rank that sees the signal sees the data."""
        if op not in ("set", "add"):
            raise UsageError(f"op is {op!r}, and must be 'set' or 'add'")
        operation = _core.ADD if op == "add" else _core.EXCHANGE
        where, bits = signals._flat(signal_index), signals._bits_of(signal, "iu")
        self._array.put_signal(rank, self._flat(index), self._as_array(data), signals._array, where, operation, bits)

    def add(self, rank: int, index: Index, value: Number) -> None:
        """Adds to an element atomically. Like all atomics, it needs integers or floats of 32 or 64 bits."""
        self._array.atomic(rank, self._flat(index), _core.ADD, self._bits_of(value), 0, False)

    def fetch_add(self, rank: int, index: Index, value: Number) -> Number:
        """As `add`. Like the calls below, it has taken effect when it returns, and gives the old value."""
        return self._fetch(rank, index, _core.ADD, self._bits_of(value))

    def fetch_and(self, rank: int, index: Index, value: int) -> Number:
        """The bitwise and of integers."""
        return self._fetch(rank, index, _core.BIT_AND, self._bits_of(value, "iu"))

    def fetch_or(self, rank: int, index: Index, value: int) -> Number:
        """The bitwise or of integers."""
        return self._fetch(rank, index, _core.BIT_OR, self._bits_of(value, "iu"))

    def fetch_xor(self, rank: int, index: Index, value: int) -> Number:
        """The bitwise exclusive or of integers."""
        return self._fetch(rank, index, _core.BIT_XOR, self._bits_of(value, "iu"))

    def exchange(self, rank: int, index: Index, value: Number) -> Number:
        """Stores `value`."""
        return self._fetch(rank, index, _core.EXCHANGE, self._bits_of(value))

    def compare_exchange(self, rank: int, index: Index, expected: Number, desired: Number) -> Number:
        """Stores `desired` if the element has the bits of `expected`."""
        return self._fetch(rank, index, _core.COMPARE_EXCHANGE, self._bits_of(desired), self._bits_of(expected))

    def wait_until(self, index: Index, holds: Callable[[Number], object], timeout: float | None = None) -> Number:
        """Waits until `holds(value)` for one of this rank's own elements, and returns that value.

        The dtype must be one that atomics take. After `timeout` seconds it raises Timeout.
        """
        self._require_atomic("iuf")
        flat, began = self._flat(index), time.monotonic()
        bits = self._array.await_change(flat, None, timeout)
        while bits is not None:
            if holds(value := self._value_of(bits)):
                return value
            left = None if timeout is None else timeout - (time.monotonic() - began)
            bits = None if left is not None and left < 0 else self._array.await_change(flat, bits, left)
        raise Timeout(f"timed out after {timeout} s in wait_until, with element {index} at {self._local.flat[flat]}")

    def _flat(self, index: Index) -> int:
        shape = self._local.shape
        if not isinstance(index, tuple):
            if not 0 <= index <= self._local.size:
                raise UsageError(f"index {index} is out of range: the symmetric array has {self._local.size} elements")
            return operator.index(index)
        if len(index) != len(shape) or not all(0 <= one < length for one, length in zip(index, shape, strict=True)):
            raise UsageError(f"index {index} is out of range: the symmetric array has the shape {shape}")
        return int(sum(operator.index(one) * math.prod(shape[axis + 1 :]) for axis, one in enumerate(index)))

    def _as_array(self, data: Array) -> Array:
        """Converts a Python number to the array's dtype, unless that would change its kind or overflow."""
        import numpy as np

        if type(data) not in (bool, int, float, complex):
            return data
        dtype = self._local.dtype
        if type(data) is int and dtype.kind in "iu":
            fits = np.iinfo(dtype).min <= data <= np.iinfo(dtype).max
        elif dtype.kind in "fc" and type(data) in (int, float):
            fits = not float(np.finfo(dtype).max) < abs(data) < math.inf
        else:
            fits = dtype.kind in "biufc" and np.can_cast(type(data), dtype, "same_kind")
        if not fits:
            raise DtypeError(f"{data!r} does not fit the symmetric array's {dtype}")
        return np.array(data, dtype)

    def _require_atomic(self, kinds: str) -> None:
        dtype = self._local.dtype
        if dtype.kind not in kinds or dtype.itemsize not in (4, 8) or not dtype.isnative:
            wanted = "integers or floats" if "f" in kinds else "integers"
            raise DtypeError(f"the call needs {wanted} of 32 or 64 bits, and the symmetric array has {dtype}")

    def _bits_of(self, value: Number, kinds: str = "iuf") -> int:
        self._require_atomic(kinds)
        number = value.item() if hasattr(value, "item") and math.prod(value.shape) == 1 else value
        if type(number) not in (bool, int, float):
            raise DtypeError(f"an atomic takes a number, and not {value!r}")
        return int.from_bytes(self._as_array(number).tobytes(), sys.byteorder)

    def _value_of(self, bits: int) -> Number:
        import numpy as np

        return np.frombuffer(bits.to_bytes(self._local.itemsize, sys.byteorder), self._local.dtype).item()

    def _fetch(self, rank: int, index: Index, operation: int, operand: int, expected: int = 0) -> Number:
        return self._value_of(self._array.atomic(rank, self._flat(index), operation, operand, expected, True))
