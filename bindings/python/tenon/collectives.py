"""A team's barrier, and its collectives on arrays."""

from collections.abc import Sequence
from typing import TypeVar

from tenon import _core
from tenon._types import Array, Op
from tenon.errors import UsageError
from tenon.future import Future

A = TypeVar("A")

# As in tenon/mca/coll.h.
(
    _BROADCAST,
    _REDUCE,
    _ALLREDUCE,
    _REDUCE_SCATTER,
    _GATHER,
    _SCATTER,
    _ALLGATHER,
    _ALLGATHERV,
    _ALLTOALL,
    _ALLTOALLV,
    _INCLUSIVE_SCAN,
    _EXCLUSIVE_SCAN,
) = range(12)

Counts = Sequence[int] | None


def _giving(call: _core.Call | None, result: A) -> Future[A]:
    return Future(call, lambda _: result)


def _alltoall_for(counts: Counts, out_counts: Counts) -> int:
    return _ALLTOALL if counts is None and out_counts is None else _ALLTOALLV


class Collectives:
    """Every rank of the team makes these calls, in the same order.

    An array is anything with the buffer protocol or DLPack, and counts as its elements in C order. A call writes to
    `out`, or to `data` if it has no `out`, and returns that array. An array's *blocks* are its equal parts, one for
    each rank, unless counts give each block's number of elements. An array that only the root uses may be None on the
    other ranks. If one rank's arguments are wrong, the call, or its future, raises on all ranks.

    Each call has an `_async` form, which returns a Future at once. A team's calls complete in the order in which they
    were made.
    """

    _team: _core.Team

    def barrier(self) -> None:
        """Returns once all ranks have called it, and their earlier puts and atomics have taken effect."""
        self._team.barrier(True)

    def barrier_async(self) -> Future[None]:
        """Starts `barrier`."""
        return _giving(self._team.barrier(False), None)

    def broadcast(self, data: A, root: int = 0) -> A:
        """Overwrites `data` with that of `root`."""
        self._team.collective(_BROADCAST, data, data, None, root, None, None, True)
        return data

    def broadcast_async(self, data: A, root: int = 0, *, name: str | None = None, priority: int = 0) -> Future[A]:
        """Starts `broadcast`. `name` and `priority` are as in `allreduce_async`."""
        if name is not None:
            return _giving(self._team.submit(_BROADCAST, data, None, root, name, priority), data)
        return _giving(self._team.collective(_BROADCAST, data, data, None, root, None, None, False), data)

    def allreduce(self, data: Array, op: Op = "sum", *, out: Array = None) -> Array:
        """Combines all ranks' `data`, element by element. Every rank gets the same bits."""
        if out is None:
            out = data
        self._team.collective(_ALLREDUCE, data, out, op, 0, None, None, True)
        return out

    def allreduce_async(
        self, data: Array, op: Op = "sum", *, out: Array = None, name: str | None = None, priority: int = 0
    ) -> Future[Array]:
        """Starts `allreduce`.

        With a `name`, the call works in place, and stands outside the team's order: it runs once all ranks have given
        that name. Among such calls, the one with the lowest `priority` is sent first.
        """
        if name is None:
            return self._start_reduction(_ALLREDUCE, data, out, op)
        if out is not None and out is not data:
            raise UsageError("an allreduce with a name works in place, and takes no `out`")
        return _giving(self._team.submit(_ALLREDUCE, data, op, 0, name, priority), data)

    def reduce(self, data: Array, op: Op = "sum", root: int = 0, *, out: Array = None) -> Array:
        """As `allreduce`, but only the array of `root` is written."""
        return self._run_reduction(_REDUCE, data, out, op, root)

    def reduce_async(self, data: Array, op: Op = "sum", root: int = 0, *, out: Array = None) -> Future[Array]:
        """Starts `reduce`."""
        return self._start_reduction(_REDUCE, data, out, op, root)

    def reduce_scatter(self, data: Array, out: A, op: Op = "sum") -> A:
        """Rank j gets the combination of all ranks' block j."""
        self._team.collective(_REDUCE_SCATTER, data, out, op, 0, None, None, True)
        return out

    def reduce_scatter_async(self, data: Array, out: A, op: Op = "sum") -> Future[A]:
        """Starts `reduce_scatter`."""
        return _giving(self._team.collective(_REDUCE_SCATTER, data, out, op, 0, None, None, False), out)

    def inclusive_scan(self, data: Array, op: Op = "sum", *, out: Array = None) -> Array:
        """Rank j gets the combination of ranks 0 to j."""
        return self._run_reduction(_INCLUSIVE_SCAN, data, out, op)

    def inclusive_scan_async(self, data: Array, op: Op = "sum", *, out: Array = None) -> Future[Array]:
        """Starts `inclusive_scan`."""
        return self._start_reduction(_INCLUSIVE_SCAN, data, out, op)

    def exclusive_scan(self, data: Array, op: Op = "sum", *, out: Array = None) -> Array:
        """Rank j gets the combination of ranks 0 to j - 1. Rank 0 gets the identity, such as 0 for a sum."""
        return self._run_reduction(_EXCLUSIVE_SCAN, data, out, op)

    def exclusive_scan_async(self, data: Array, op: Op = "sum", *, out: Array = None) -> Future[Array]:
        """Starts `exclusive_scan`."""
        return self._start_reduction(_EXCLUSIVE_SCAN, data, out, op)

    def gather(self, data: Array, out: A, root: int = 0, *, counts: Counts = None) -> A:
        """Rank j's `data` becomes block j of the root's `out`. If any rank gives `counts`, all do."""
        self._team.collective(_GATHER, data, out, None, root, None, counts, True)
        return out

    def gather_async(self, data: Array, out: A, root: int = 0, *, counts: Counts = None) -> Future[A]:
        """Starts `gather`."""
        return _giving(self._team.collective(_GATHER, data, out, None, root, None, counts, False), out)

    def scatter(self, data: Array, out: A, root: int = 0, *, counts: Counts = None) -> A:
        """Block j of the root's `data` becomes rank j's `out`. If any rank gives `counts`, all do."""
        self._team.collective(_SCATTER, data, out, None, root, counts, None, True)
        return out

    def scatter_async(self, data: Array, out: A, root: int = 0, *, counts: Counts = None) -> Future[A]:
        """Starts `scatter`."""
        return _giving(self._team.collective(_SCATTER, data, out, None, root, counts, None, False), out)

    def allgather(self, data: Array, out: A, *, counts: Counts = None) -> A:
        """Rank j's `data` becomes block j of every rank's `out`."""
        self._team.collective(_ALLGATHER if counts is None else _ALLGATHERV, data, out, None, 0, None, counts, True)
        return out

    def allgather_async(self, data: Array, out: A, *, counts: Counts = None) -> Future[A]:
        """Starts `allgather`."""
        operation = _ALLGATHER if counts is None else _ALLGATHERV
        return _giving(self._team.collective(operation, data, out, None, 0, None, counts, False), out)

    def alltoall(self, data: Array, out: A, *, counts: Counts = None, out_counts: Counts = None) -> A:
        """Block j of rank i's `data` becomes block i of rank j's `out`. Give both kinds of counts, or neither."""
        self._team.collective(_alltoall_for(counts, out_counts), data, out, None, 0, counts, out_counts, True)
        return out

    def alltoall_async(self, data: Array, out: A, *, counts: Counts = None, out_counts: Counts = None) -> Future[A]:
        """Starts `alltoall`."""
        operation = _alltoall_for(counts, out_counts)
        return _giving(self._team.collective(operation, data, out, None, 0, counts, out_counts, False), out)

    def _run_reduction(self, operation: int, data: Array, out: Array, op: Op, root: int = 0) -> Array:
        out = data if out is None else out
        self._team.collective(operation, data, out, op, root, None, None, True)
        return out

    def _start_reduction(self, operation: int, data: Array, out: Array, op: Op, root: int = 0) -> Future[Array]:
        out = data if out is None else out
        return _giving(self._team.collective(operation, data, out, op, root, None, None, False), out)
