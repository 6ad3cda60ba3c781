"""Collectives through mpi4py, which loads the MPI late. It aborts the job if a result is wrong."""

from __future__ import annotations

from array import array

from mpi4py import MPI


def expect(actual: object, expected: object) -> None:
    if actual != expected:
        print(f"expected {expected!r:.200}, got {actual!r:.200}", flush=True)
        MPI.COMM_WORLD.Abort(1)


def pass_buffers(comm: MPI.Intracomm) -> None:
    rank, size = comm.Get_rank(), comm.Get_size()
    for count in (1, 300, 20_000):
        values = array("d", range(rank, rank + count))
        comm.Allreduce(MPI.IN_PLACE, values, op=MPI.SUM)
        expect(list(values), [size * i + sum(range(size)) for i in range(count)])

        text = bytearray([rank]) * count
        comm.Bcast(text, root=size - 1)
        expect(text, bytearray([size - 1]) * count)

    received = array("i", [0]) * size
    comm.Alltoall(array("i", [10 * rank + peer for peer in range(size)]), received)
    expect(list(received), [10 * peer + rank for peer in range(size)])


def pass_objects(comm: MPI.Intracomm) -> None:
    """These pickle their arguments, and then call the v forms."""
    rank, size = comm.Get_rank(), comm.Get_size()
    words = ["word" * 100 * peer for peer in range(size)]
    expect(comm.bcast({"root": rank}, root=1), {"root": 1})
    expect(comm.allgather(words[rank]), words)
    expect(comm.gather(words[rank], root=0), words if rank == 0 else None)
    expect(comm.scatter(words if rank == 0 else None, root=0), words[rank])
    expect(comm.alltoall(words), [words[rank]] * size)
    expect(comm.allreduce(rank), sum(range(size)))


def main() -> None:
    reverse = MPI.COMM_WORLD.Split(0, -MPI.COMM_WORLD.Get_rank())
    for comm in (MPI.COMM_WORLD, reverse):
        comm.Barrier()
        pass_buffers(comm)
        pass_objects(comm)
    reverse.Free()


if __name__ == "__main__":
    main()
