"""A set of ranks, and the ways to make others from it."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from tenon import _core
from tenon.messages import Messages
from tenon.objects import ObjectCollectives
from tenon.symmetric import Symmetric

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from tenon.runtime import Runtime


class Team(ObjectCollectives, Messages):
    """A set of ranks, with its own barrier, collectives, messages and symmetric arrays.

    Unless a call says otherwise it is collective: every rank of the team makes it, in the same order. A team is freed
    once all its ranks have dropped it.
    """

    rank: int
    """This process's number in the team, from 0."""

    size: int
    """The number of ranks."""

    runtime: Runtime

    def __init__(self, runtime: Runtime, team: _core.Team) -> None:
        self._team = team
        self._matching = threading.RLock()
        self.runtime = runtime
        self.rank = team.rank
        self.size = team.size

    def __repr__(self) -> str:
        return f"<tenon.Team: rank {self.rank} of {self.size}>"

    def split(self, color: int | None, key: int = 0) -> Team | None:
        """Ranks that give the same `color` form a team, in the order of their keys, and then of their ranks here.

        A rank whose color is None or negative joins no team, and gets None.
        """
        return self._wrap(self._team.split(-1 if color is None else color, key))

    def subset(self, ranks: Iterable[int]) -> Team | None:
        """A team of those ranks, in that order. All ranks give the same list, and those outside it get None."""
        return self._wrap(self._team.subset(list(ranks)))

    def split_by_node(self) -> Team:
        """The ranks that can share memory with this one."""
        return Team(self.runtime, self._team.split_by_node())

    def node_leaders(self) -> Team | None:
        """The lowest rank of each node. The other ranks get None."""
        return self._wrap(self._team.node_leaders())

    def translate(self, rank: int, other: Team) -> int | None:
        """Not collective. The number that this team's `rank` has in `other`, or None if it is not there."""
        return self._team.translate(rank, other._team)

    def selected(self, framework: str) -> str:
        """Not collective. The components in use for "barrier", "coll" or "pacer", comma-separated."""
        return self._team.selected(framework)

    def allocate(self, shape: int | Sequence[int], dtype: DTypeLike = float) -> Symmetric:
        """Allocates a zeroed array on each rank. If any rank lacks the memory, all raise OutOfMemory."""
        return Symmetric(self._team, shape, dtype)

    def _wrap(self, team: _core.Team | None) -> Team | None:
        return None if team is None else Team(self.runtime, team)
