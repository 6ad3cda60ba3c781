"""Makes a Tenon team for each process group of the backend "tenon"."""

from datetime import timedelta

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import Backend

from tenon import _exit, runtime
from tenon._store import StoreGroup
from tenon.errors import UsageError
from tenon.team import Team
from tenon.torch import _rendezvous
from tenon.torch._load import backend


def _create(store: dist.Store, rank: int, size: int, timeout: timedelta) -> Backend:
    team = runtime.shared_team(StoreGroup(store, rank, size, timeout))
    return backend.create(team._team.capsule(), team, timeout)


def _backend_of(group: dist.ProcessGroup | None) -> Backend:
    group = dist.group.WORLD if group is None else group
    if not isinstance(group, dist.ProcessGroup):
        raise UsageError('this rank is in no such process group. Call init_process_group("tenon") first')
    if torch.device("cpu") in group._device_types:
        found = group._get_backend(torch.device("cpu"))
        found = getattr(found, "wrapped_pg", found)  # with TORCH_DISTRIBUTED_DEBUG=DETAIL
        if backend.is_tenon(found):
            return found
    raise UsageError(f'the process group has the backend "{dist.get_backend(group)}", and this needs "tenon"')


def team_of(group: dist.ProcessGroup | None = None) -> Team:
    """The team behind a process group, or behind the default one. Its calls share one order with the group's."""
    return backend.team_of(_backend_of(group))


def timeout_of(group: dist.ProcessGroup | None = None) -> timedelta:
    return backend.timeout_of(_backend_of(group))


dist.Backend.register_backend("tenon", _create, devices=["cpu"])
_rendezvous.install()
_exit.before_closing.append(backend.shut_down_all)
