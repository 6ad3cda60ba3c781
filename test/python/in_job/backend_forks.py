"""Runs a function on ranks that are forks of this process, which spares each of them the import of PyTorch."""

import ctypes
import faulthandler
import multiprocessing
import multiprocessing.connection
import os
import signal
import socket
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import torch._dynamo  # noqa: F401  (each rank that uses DistributedDataParallel would import it)
import torch.distributed as dist

import tenon.torch  # noqa: F401

DEADLINE = 40
"""In seconds. It ends a case long before the groups' timeout does."""

TIMEOUT = timedelta(minutes=10)


class Rank:
    """What a case knows about its process. Ranks signal each other through files, which outlast any failure."""

    def __init__(self, rank, size, folder):
        self.rank, self.size, self.folder = rank, size, Path(folder)
        self.is_last = rank == size - 1

    def start(self, backend="tenon", timeout=TIMEOUT):
        """Each call uses the same store, with all the keys of earlier ones."""
        if not hasattr(self, "store"):
            self.store = dist.FileStore(str(self.folder / "store"))
        dist.init_process_group(backend, store=self.store, rank=self.rank, world_size=self.size, timeout=timeout)

    def tell(self, event):
        (self.folder / f"{event}.{self.rank}").touch()

    def hear(self, event, *ranks):
        """Waits until those ranks, or else all others, have told of the event."""
        ranks = ranks or set(range(self.size)) - {self.rank}
        while not all((self.folder / f"{event}.{rank}").exists() for rank in ranks):
            time.sleep(0.005)

    def meet(self, event):
        self.tell(event)
        self.hear(event)

    def die(self):
        os.kill(os.getpid(), signal.SIGKILL)


def _move_to_second_host():
    first = (Path(os.environ["cluster"]) / "h2.pid").read_text().strip()
    for kind in "net", "uts", "ipc", "mnt":
        with open(f"/proc/{first}/ns/{kind}") as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0


def _main(body, own, backend):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if own.is_last and "cluster" in os.environ and socket.gethostname() == "h1":
        _move_to_second_host()  # while the process has only one thread
    faulthandler.dump_traceback_later(DEADLINE - 1, file=2)
    if backend:
        own.start(backend)
        own.meet("started")
    body(own)


def on_ranks(size, backend="tenon", last_status=0):
    """A decorator that runs `body(Rank)` at once. On the test hosts, the last rank is on the second host."""

    def run(body):
        with tempfile.TemporaryDirectory() as folder:
            context = multiprocessing.get_context("fork")
            ranks = [context.Process(target=_main, args=(body, Rank(n, size, folder), backend)) for n in range(size)]
            expected = [*[0] * (size - 1), last_status]
            for process in ranks:
                process.start()
            end = time.monotonic() + DEADLINE
            while (running := [one.sentinel for one in ranks if one.is_alive()]) and time.monotonic() < end:
                multiprocessing.connection.wait(running, 0.1)
                if any(one.exitcode not in (None, status) for one, status in zip(ranks, expected, strict=True)):
                    end = min(end, time.monotonic() + 1)
            statuses = [process.exitcode for process in ranks]
            for process in ranks:
                process.kill()
                process.join()
        assert statuses == expected

    return run
