"""A team's collectives on Python objects, which travel as pickles."""

import array
import functools
import itertools
import operator
import pickle
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from tenon import _exit
from tenon.collectives import Collectives
from tenon.errors import Error, UsageError

if TYPE_CHECKING:
    from tenon.runtime import Runtime

T = TypeVar("T")

_FAILED = -1  # sent in place of the size of an object that could not be pickled


def as_pickle(data: bytes | bytearray) -> memoryview:
    """Gives the bytes an element type of their own, so that no call takes them for an array's."""
    return memoryview(data).cast("c")  # type: ignore[return-value]


class _Pickles:
    """This rank's objects, pickled. If that fails, the error is kept until the other ranks have been told."""

    def __init__(self, objects: Callable[[], Iterable[object]], count: int) -> None:
        self.error: Exception | None = None
        try:
            parts = [pickle.dumps(one, pickle.HIGHEST_PROTOCOL) for one in objects()]
        except Exception as error:
            self.error, parts = error, []
        self.sizes = array.array("q", map(len, parts) if self.error is None else [_FAILED] * count)
        self.data = as_pickle(b"".join(parts))

    def check(self, sizes: Sequence[int], first_rank: int = 0) -> None:
        """Raises if any of the sizes, which come from consecutive ranks, stands for a failure."""
        if self.error is not None:
            try:
                raise self.error
            finally:
                self.error = None  # its traceback leads back here, and the cycle would hold the caller's objects
        if _FAILED in sizes:
            raise Error(f"rank {first_rank + sizes.index(_FAILED)} could not pickle what it sends")


def _room_for(sizes: Iterable[int]) -> memoryview:
    return as_pickle(bytearray(sum(sizes)))


def _load_all(data: memoryview, sizes: Sequence[int]) -> list[Any]:
    ends = itertools.accumulate(sizes)
    return [pickle.loads(data[end - size : end]) for size, end in zip(sizes, ends, strict=True)]


def _require_function(op: object) -> None:
    if not callable(op):
        raise UsageError(f"op is {op!r}, and for objects it must be a function of two values, such as max")


class ObjectCollectives(Collectives):
    """These calls take any object that can be pickled. If one rank's cannot, the call raises on all ranks.

    Each is two collectives, for the sizes and for the pickles. So the job fails if Ctrl-C ends the wait for the first.
    """

    runtime: "Runtime"

    def broadcast_object(self, value: Any = None, root: int = 0) -> Any:  # noqa: ANN401
        """Returns the root's `value`."""
        is_root = self._team.rank == root
        own = _Pickles(lambda: [value] if is_root else [], 1)
        sizes = self._send_sizes(self.broadcast, own.sizes if is_root else array.array("q", [0]), root)
        own.check(sizes, root)
        data = self.broadcast(own.data if is_root else _room_for(sizes), root)
        return value if is_root else pickle.loads(data)

    def allgather_object(self, value: T) -> list[T]:
        """Returns every rank's `value`, in the order of the ranks."""
        own, sizes = self._share_sizes(value)
        return _load_all(self.allgather(own.data, _room_for(sizes), counts=sizes), sizes)

    def gather_object(self, value: T, root: int = 0) -> list[T] | None:
        """As `allgather_object` on `root`. The other ranks get None."""
        own, sizes = self._share_sizes(value)
        data = self.gather(own.data, _room_for(sizes) if self._team.rank == root else None, root, counts=sizes)
        return None if data is None else _load_all(data, sizes)

    def scatter_object(self, values: Sequence[T] | None = None, root: int = 0) -> T:
        """Rank j gets item j of the root's `values`."""
        is_root = self._team.rank == root
        own = _Pickles(lambda: self._one_each(values) if is_root else [], self._team.size)
        sizes = self._send_sizes(self.scatter, own.sizes, array.array("q", [0]), root)
        own.check(sizes, root)
        received: T = pickle.loads(self.scatter(own.data, _room_for(sizes), root, counts=own.sizes))
        return received

    def alltoall_object(self, values: Sequence[T]) -> list[T]:
        """Item j of rank i's `values` becomes item i of the list that rank j gets."""
        own = _Pickles(lambda: self._one_each(values), self._team.size)
        sizes = self._send_sizes(self.alltoall, own.sizes, array.array("q", own.sizes))
        own.check(sizes)
        return _load_all(self.alltoall(own.data, _room_for(sizes), counts=own.sizes, out_counts=sizes), sizes)

    def allreduce_object(self, value: T, op: Callable[[T, T], T] = operator.add) -> T:
        """Combines all ranks' values with `op`, in the order of the ranks. Every rank receives all of them first."""
        values = self.allgather_object(value)
        _require_function(op)
        return functools.reduce(op, values)

    def reduce_object(self, value: T, op: Callable[[T, T], T] = operator.add, root: int = 0) -> T | None:
        """As `allreduce_object` on `root`. The other ranks get None."""
        values = self.gather_object(value, root)
        _require_function(op)
        return None if values is None else functools.reduce(op, values)

    def _send_sizes(self, collective: Callable[..., Sequence[int]], *arguments: object) -> Sequence[int]:
        """After a signal, the other ranks would match the call for the pickles with whatever this rank does next."""
        try:
            return collective(*arguments)
        except Error:
            raise
        except BaseException as error:
            _exit.fail_for(error, [self.runtime._session])
            raise

    def _share_sizes(self, value: object) -> tuple[_Pickles, Sequence[int]]:
        own = _Pickles(lambda: [value], 1)
        sizes = self._send_sizes(self.allgather, own.sizes, own.sizes * self._team.size)
        own.check(sizes)
        return own, sizes

    def _one_each(self, values: Sequence[T] | None) -> Sequence[T]:
        if values is None or len(values) != self._team.size:
            given = "no list" if values is None else len(values)
            raise UsageError(f"the call needs one value for each of {self._team.size} ranks, and has {given}")
        return [values[rank] for rank in range(self._team.size)]
