"""Makes a Tenon team for each process group of the backend "tenon"."""

import contextlib
import functools
from collections.abc import Callable
from datetime import timedelta
from typing import ParamSpec

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import Backend, _DistributedBackendOptions
from torch.distributed import distributed_c10d

from tenon import _exit, runtime
from tenon._store import StoreGroup
from tenon.errors import PeerFailed, Timeout, UsageError
from tenon.team import Team
from tenon.torch import _rendezvous
from tenon.torch._load import backend

_Arguments = ParamSpec("_Arguments")

_UNUSED_TAG = 0x7E4E_04E5
_SECONDS_TO_NOTICE_A_DEATH = 0.2


def _create(group: _DistributedBackendOptions, _options: object) -> Backend:
    check = functools.partial(_check_alive, group.global_ranks_in_group)
    try:
        team = runtime.shared_team(StoreGroup(group.store, group.group_rank, group.group_size, group.timeout, check))
    except Timeout as error:
        raise dist.DistStoreError(f"tenon: {error}") from None
    except PeerFailed as error:
        raise dist.DistBackendError(f"tenon: {error}") from None
    return backend.create(team._team.capsule(), team, group.timeout)


def _check_alive(ranks: list[int]) -> None:
    """Raises PeerFailed if one of those ranks of the default group has failed. Survivors may still form a group."""
    if (found := _find_backend(dist.group.WORLD)) is None:
        return
    world = backend.team_of(found)
    try:
        # Only a wait looks for dead ranks, so this waits for a message that nobody sends.
        with contextlib.ExitStack() as stack, contextlib.suppress(Timeout):
            nothing = world.receive_async(world.rank, bytearray(1), _UNUSED_TAG)
            stack.callback(nothing.cancel)
            nothing.result(_SECONDS_TO_NOTICE_A_DEATH)
    except PeerFailed as error:
        if world.runtime.world.translate(error.rank, world) in ranks:
            raise


def _cpu_backend_of(group: object) -> Backend | None:
    if not isinstance(group, dist.ProcessGroup) or torch.device("cpu") not in group._device_types:
        return None
    found = group._get_backend(torch.device("cpu"))
    return getattr(found, "wrapped_pg", found)  # with TORCH_DISTRIBUTED_DEBUG=DETAIL


def _find_backend(group: object) -> Backend | None:
    found = _cpu_backend_of(group)
    return found if found is not None and backend.is_tenon(found) else None


def _backend_of(group: dist.ProcessGroup | None) -> Backend:
    group = dist.group.WORLD if group is None else group
    if not isinstance(group, dist.ProcessGroup):
        raise UsageError('this rank is in no such process group. Call init_process_group("tenon") first')
    if (found := _find_backend(group)) is None:
        raise UsageError(f'the process group has the backend "{dist.get_backend(group)}", and this needs "tenon"')
    return found


def team_of(group: dist.ProcessGroup | None = None) -> Team:
    """The team behind a process group, or behind the default one. Its calls share one order with the group's."""
    return backend.team_of(_backend_of(group))


def timeout_of(group: dist.ProcessGroup | None = None) -> timedelta:
    return backend.timeout_of(_backend_of(group))


def _extend_monitored_barrier() -> None:
    """PyTorch's function refuses any backend that is not named "gloo", without asking that backend."""
    for_gloo = dist.monitored_barrier

    @functools.wraps(for_gloo)
    def monitored_barrier(
        group: dist.ProcessGroup | None = None, timeout: timedelta | float | None = None, wait_all_ranks: bool = False
    ) -> None:
        group = dist.group.WORLD if group is None else group
        if group is None or _find_backend(group) is None:
            for_gloo(group, timeout, wait_all_ranks)
            return
        limit = timeout_of(group) if timeout is None else timeout
        limit = limit if isinstance(limit, timedelta) else timedelta(seconds=limit)
        group.monitored_barrier(limit, wait_all_ranks)  # type: ignore[attr-defined]

    dist.monitored_barrier = distributed_c10d.monitored_barrier = monitored_barrier


def _with_default_backend(
    make_group: Callable[_Arguments, tuple[object, object]],
) -> Callable[_Arguments, tuple[object, object]]:
    """Once any backend has been registered, PyTorch leaves "cpu:tenon" and even "cpu:gloo" without a default backend.

    Such a group warns when it is destroyed, and Gloo's also loses its sequence numbers.
    """

    @functools.wraps(make_group)
    def make(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> tuple[object, object]:
        group, store = make_group(*arguments, **options)
        if isinstance(group, dist.ProcessGroup) and group.name() == "undefined":
            if _find_backend(group) is not None:
                group._set_default_backend(dist.ProcessGroup.BackendType.CUSTOM)
            elif (found := _cpu_backend_of(group)) is not None and found.name() == "gloo":
                group._set_default_backend(dist.ProcessGroup.BackendType.GLOO)
        return group, store

    return make


dist.Backend.register_backend("tenon", _create, extended_api=True, devices=["cpu"])
distributed_c10d._new_process_group_helper = _with_default_backend(distributed_c10d._new_process_group_helper)
_extend_monitored_barrier()
_rendezvous.install()
_exit.before_closing.append(backend.shut_down_all)
