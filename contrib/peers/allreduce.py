"""Times an allreduce from Python, through Tenon and through mpi4py, in turns within one job.

mpirun -n 2 python allreduce.py
"""

import statistics
import time
from collections.abc import Callable

import numpy as np
from mpi4py import MPI

import tenon

ROUNDS = 15
BATCH_SECONDS = 0.01
SIZES = [8, 64, 512, 4 << 10, 32 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20, 64 << 20]

world = tenon.world()
comm = MPI.COMM_WORLD


def time_batch(call: Callable[[], object], repeats: int) -> float:
    """Seconds for each call, on the slowest rank."""
    comm.Barrier()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return float(comm.allreduce(time.perf_counter() - start, MPI.MAX)) / repeats


def compare(*calls: Callable[[], object]) -> list[float]:
    """The median time of each."""
    repeats = [max(1, int(BATCH_SECONDS / min(time_batch(call, 2) for _ in range(2)))) for call in calls]
    rounds = [list(map(time_batch, calls, repeats)) for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def print_row(size: int) -> None:
    data, out = np.full(size // 8, 0.0), np.full(size // 8, 0.0)
    medians = compare(
        lambda: world.allreduce(data),
        lambda: comm.Allreduce(MPI.IN_PLACE, data),
        lambda: world.allreduce(data, out=out),
        lambda: comm.Allreduce(data, out),
    )
    if world.rank == 0:
        print(f"{size:>12}" + "".join(f"{1e6 * seconds:>10.2f}" for seconds in medians), flush=True)


if world.rank == 0:
    print(f"{'microseconds':>12}{'in place':>20}{'to another array':>20}")
    print(f"{'bytes':>12}" + f"{'tenon':>10}{'mpi4py':>10}" * 2)
for size in SIZES:
    print_row(size)
