"""Connects processes through a key-value store of PyTorch's, for Tenon's start-up."""

from __future__ import annotations

import functools
import os
import pickle
import time
import uuid
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import TYPE_CHECKING

from tenon.errors import Timeout

if TYPE_CHECKING:
    from torch._C._distributed_c10d import Store

# A rank under torchrun puts its process id here. Its children inherit torchrun's variables, and are no ranks.
_RANK_PROCESS = "TENON_TORCHRUN_PROCESS"

_MOST_NAMED = 16
_SECONDS_BEFORE_CHECKING = 1


class StoreGroup:
    """A Communicator over a store. The constructor and `allgather` are collective.

    A store outlives a process group, and under torchrun even a restart, so any fixed key may hold a stale value. So the
    processes first agree on a random name, which rank 0 draws, and put it in all later keys:

        rank r                                  rank 0
        hello/r = a random token      -->
                                      <--       reply/TOKEN = the name, for each token that it sees
        NAME/0/r                      -->       the first round of `allgather`, which ends rank 0's replies

    A store cannot tell that a process has died. So a long wait keeps calling `check`, which may end it by raising.
    """

    def __init__(
        self, store: Store, rank: int, size: int, timeout: timedelta, check: Callable[[], None] = lambda: None
    ) -> None:
        self.rank = rank
        self.size = size
        self._store = store
        self._timeout = timeout
        self._check = check
        self._round = 0
        token = uuid.uuid4().hex
        if rank == 0:
            self.name = token
            self._exchange(b"", self._reply_to)
        else:
            store.set(f"tenon/hello/{rank}", token)
            self._await_ranks([0], lambda _: f"tenon/reply/{token}")
            self.name = store.get(f"tenon/reply/{token}").decode()
            self._exchange(b"")

    def allgather(self, own: bytes, /) -> list[bytes]:
        return self._exchange(own)

    def _reply_to(self, rank: int) -> None:
        if self._store.check([f"tenon/hello/{rank}"]):
            self._store.set(f"tenon/reply/{self._store.get(f'tenon/hello/{rank}').decode()}", self.name)

    def _exchange(self, own: bytes, nudge: Callable[[int], None] = lambda _: None) -> list[bytes]:
        """Rank 0 gathers the parts and publishes them as one value, so a round costs a few requests for each rank."""
        prefix = f"tenon/{self.name}/{self._round}/"
        self._round += 1
        others = range(1, self.size)
        if self.rank == 0:
            self._await_ranks(others, lambda rank: f"{prefix}{rank}", nudge)
            parts = [own, *(self._store.get(f"{prefix}{rank}") for rank in others)]
            self._store.set(f"{prefix}0", pickle.dumps(parts))  # type: ignore[arg-type]
            return parts
        self._store.set(f"{prefix}{self.rank}", own)  # type: ignore[arg-type]
        self._await_ranks([0], lambda rank: f"{prefix}{rank}", suspects=others)
        gathered: list[bytes] = pickle.loads(self._store.get(f"{prefix}0"))
        return gathered

    def _await_ranks(
        self,
        ranks: Iterable[int],
        key_of: Callable[[int], str],
        nudge: Callable[[int], None] = lambda _: None,
        suspects: Iterable[int] = (),
    ) -> None:
        """It polls, because Ctrl-C cannot end a store's own wait. `suspects` may be what `ranks` are waiting for."""
        began = time.monotonic()
        while ranks := [rank for rank in ranks if not self._store.check([key_of(rank)])]:
            waited = time.monotonic() - began
            if waited > self._timeout.total_seconds():
                late = [rank for rank in suspects if not self._store.check([key_of(rank)])] or ranks
                names = ", ".join(map(str, late[:_MOST_NAMED])) + (", ..." if len(late) > _MOST_NAMED else "")
                raise Timeout(
                    f"timed out after {self._timeout.total_seconds():g} s while forming a group of {self.size} ranks. "
                    f"Not arrived: rank{'s' if len(late) > 1 else ''} {names}."
                )
            if waited > _SECONDS_BEFORE_CHECKING:
                self._check()
            for rank in ranks:
                nudge(rank)
            time.sleep(min(max(waited / 8, 0.0001), 0.1))


def is_under_torchrun() -> bool:
    """Whether this process is one that torchrun has started."""
    own = str(os.getpid())
    return "TORCHELASTIC_RUN_ID" in os.environ and os.environ.setdefault(_RANK_PROCESS, own) == own


@functools.cache
def _torchrun_store() -> tuple[Store, int, int]:
    from torch._C._distributed_c10d import PrefixStore
    from torch.distributed.rendezvous import rendezvous

    store, rank, size = next(rendezvous("env://"))
    return PrefixStore("tenon_world", store), rank, size


def torchrun_group() -> StoreGroup:
    """Collective over all of torchrun's processes."""
    store, rank, size = _torchrun_store()
    return StoreGroup(store, rank, size, store.timeout)  # type: ignore[attr-defined]
