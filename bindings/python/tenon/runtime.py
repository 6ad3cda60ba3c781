"""Starting and ending this process's part of a job."""

from __future__ import annotations

import contextlib
import os
import threading
import uuid
import weakref
from collections.abc import Callable, Mapping
from types import TracebackType
from typing import NoReturn

from tenon import _core, _exit, _store
from tenon._types import Communicator
from tenon.team import Team


def _as_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_as_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


class Runtime:
    """This process's part of a job. Without a launcher, the job has one rank.

    Most programs need only `tenon.world()`. Make a Runtime to give settings, or to end the job before Python exits:

        with tenon.Runtime(stall_timeout="10m") as runtime:
            runtime.world.barrier()

    It is collective. Settings are parameters by name, as keywords or in a mapping. They override the site's and the
    user's files, and the environment overrides them. With `comm`, such as a communicator of mpi4py, the job consists of
    those processes, and needs no launcher of Tenon's.
    """

    def __init__(
        self, settings: Mapping[str, object] | None = None, *, comm: Communicator | None = None, **more: object
    ) -> None:
        texts = {name: _as_text(value) for name, value in {**(settings or {}), **more}.items()}
        has_all_ranks = comm is None
        if has_all_ranks and _store.is_under_torchrun():
            comm = _store.torchrun_group()
        self._session = _core.Session.start(texts, comm)
        _exit.watch(self._session)
        self._world: Callable[[], Team | None] = lambda: None
        if has_all_ranks:
            _open_worlds.append(self.world)

    @property
    def world(self) -> Team:
        """All ranks of the job."""
        # A team refers to its Runtime. A cycle would keep a closed job's memory mapped until a full collection.
        with _team_lock:
            if (team := self._world()) is None:
                team = Team(self, self._session.world())
                self._world = weakref.ref(team)
            return team

    def __enter__(self) -> Runtime:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is not None:
            _exit.fail_for(error, [self._session])
        self.close()

    def close(self) -> None:
        """Collective. Finishes this rank's calls, and waits for the other ranks. Python's exit does this too."""
        with contextlib.suppress(ValueError):
            _open_worlds.remove(self.world)
        self._session.close()
        _exit.forget_ended()

    def abort(self, status: int = 1, message: str = "") -> NoReturn:
        """Ends this process at once with `status`, and fails the job. No `finally` clause or exit handler runs."""
        _exit.flush_streams()
        self._session.abort(status, message)
        raise AssertionError("abort has returned")

    def team_of(self, comm: Communicator) -> Team:
        """Makes a team of those processes, which must all be ranks of this Runtime. Only they make this call."""
        return Team(self, self._session.team_of(comm))

    def parameter(self, name: str) -> str:
        """A parameter's value, as `tenon info --get` prints it."""
        return self._session.parameter(name)

    def selected(self, framework: str) -> str:
        """The components in use for a framework, such as "transport", comma-separated."""
        return self._session.selected(framework)

    def flush(self, rank: int | None = None) -> None:
        """Returns when all earlier puts and atomics have taken effect, or those to one rank of the world."""
        self._session.flush() if rank is None else self._session.flush(rank)

    def fence(self) -> None:
        """At each target, later puts, atomics and messages take effect after the earlier puts and atomics."""
        self._session.fence()


# The runtimes that Tenon has started by itself, by a name that is the same on all their ranks. `world` and PyTorch's
# process groups share them, so that a script is one job.
_shared: dict[str, Runtime] = {}
_world: Team | None = None
_open_worlds: list[Team] = []  # of the runtimes that were made without `comm`, the oldest first
_world_lock = threading.RLock()
_team_lock = threading.RLock()


def shared_team(members: _store.StoreGroup) -> Team:
    """Collective. A team of those processes, in a shared Runtime that they all have, or else in a new one."""
    for name in [name for name, runtime in _shared.items() if not runtime._session.is_usable()]:
        del _shared[name]
    offers = members.allgather(" ".join(_shared).encode())
    if common := set.intersection(*(set(offer.decode().split()) for offer in offers)):
        return _shared[min(common)].team_of(members)
    _shared[members.name] = Runtime(comm=members)
    return _shared[members.name].world


def world() -> Team:
    """The team of all the job's ranks. The first call is collective: it starts a Runtime that lasts until the exit.

    But if the program has made a Runtime before that, without `comm`, this is that Runtime's world while it is open.
    """
    global _world
    with _world_lock:
        if _world is None:
            if _open_worlds:
                return _open_worlds[0]
            if _store.is_under_torchrun():
                _world = shared_team(_store.torchrun_group())
            else:
                _world = Runtime().world
                launch = os.environ.get("PMIX_NAMESPACE", "") if _world.size > 1 else uuid.uuid4().hex
                _shared["launch:" + launch.encode(errors="replace").hex()] = _world.runtime
            _world.runtime._session.pin()
        return _world
