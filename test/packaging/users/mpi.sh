#!/bin/sh
# mpi.sh PREFIX: builds an MPI program in the current folder, for Open MPI and for MPICH, and runs it under `tenon mpi`.
set -eu
here=$(dirname "$0")
# shellcheck source=test/packaging/users/expect.sh
. "$here/expect.sh"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
for mpi in openmpi mpich; do
    "mpicc.$mpi" "$here/sums.c" -o "sums-$mpi"
    expect '^2 ranks have the right sums$' "mpirun.$mpi" -n 2 "$1/bin/tenon" mpi --mca usage_summary text "./sums-$mpi"
    # The sums would be right without Tenon too.
    mv said summary && expect '^ +allreduce +coll direct +[1-9]' cat summary
done
