"""Lets `init_process_group` start without torchrun's variables: under `tenon run`, srun and mpirun, or alone."""

import functools
import importlib
import itertools
import os
import socket
from collections.abc import Iterator
from urllib.parse import parse_qs, urlparse

from torch._C._distributed_c10d import HashStore, PrefixStore, Store, TCPStore

from tenon import runtime

_starts = itertools.count()


@functools.cache
def _world_store() -> Store:
    """Collective. Rank 0 serves it on a free port, which Tenon tells the other ranks."""
    world = runtime.world()
    if world.size == 1:
        return HashStore()
    served = TCPStore("localhost", 0, is_master=True, wait_for_workers=False) if world.rank == 0 else None
    host, port = world.broadcast_object(served and (socket.gethostname(), served.port))
    return served or TCPStore("localhost" if host == socket.gethostname() else host, port)


def install() -> None:
    """Takes over the method env:// where it would fail because it has no rank."""
    handlers = importlib.import_module("torch.distributed.rendezvous")._rendezvous_handlers
    from_environment = handlers["env"]

    def from_environment_or_launcher(url: str, **options: object) -> Iterator[tuple[Store, int, int]]:
        given = parse_qs(urlparse(url).query)
        names_size = given.get("world_size", ["-1"]) != ["-1"] or os.environ.get("WORLD_SIZE")
        if "rank" in given or os.environ.get("RANK") or names_size:
            yield from from_environment(url, **options)
        else:
            yield PrefixStore(str(next(_starts)), _world_store()), runtime.world().rank, runtime.world().size

    handlers["env"] = from_environment_or_launcher
