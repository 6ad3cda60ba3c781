"""with_mpi4py.py FIRST [FAILURE]: uses both libraries. FIRST is the one that starts first, "mpi4py" or "tenon"."""

import array
import sys

from endings import FAILURES, count_ranks, say

import tenon

if sys.argv[1] == "tenon":
    tenon.world()

from mpi4py import MPI  # noqa: E402

comm, world = MPI.COMM_WORLD, tenon.world()
assert (world.rank, world.size) == (comm.rank, comm.size)

if len(sys.argv) > 2:
    if comm.rank == 1:
        FAILURES[sys.argv[2]]()
    comm.Barrier() if comm.rank == 0 else world.barrier()
    say("not reached")

data = array.array("d", [1] * 100_000)
future = world.allreduce_async(array.array("d", data))
comm.Allreduce(MPI.IN_PLACE, data)
assert future.result() == data

part = comm.Split(comm.rank % 2, -comm.rank)
team = world.runtime.team_of(part)
assert team.allgather_object(world.rank) == part.allgather(comm.rank)
with tenon.Runtime(comm=part, stall_warning="9s") as runtime:
    assert (runtime.world.rank, count_ranks(runtime.world)) == (part.rank, part.size)
    assert tenon.world() is world
say("ranks", count_ranks())
