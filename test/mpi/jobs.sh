#!/bin/sh
# Unchanged MPI programs under `tenon mpi`, with each MPI's own compilers and launcher, on one host and on two.
#
#   TENON_TEST_MPIS        the MPIs to use: openmpi, mpich or both
#   TENON_TEST_FILTER      a regular expression: only the cases whose names match it are run
#   TENON_TEST_SEEDS       the number of seeds in each seeded job. If it is set, every combination of settings is run
#   TENON_TEST_FIRST_SEED  1 if it is unset
#   FAULT_RUNS             the number of jobs, for each transport, in which a rank is killed. FAULT_SEED is their seed
#   TENON_TEST_SOAK        the seconds for which a job's memory is watched, on each transport
#
# The commands are Debian's, such as mpicc.openmpi. For another installation, name one MPI in TENON_TEST_MPIS, and set:
#
#   TENON_TEST_MPI_PREFIX  a folder with bin/mpicc, bin/mpifort, bin/mpiexec and perhaps bin/python3
#   TENON_TEST_MPICC, TENON_TEST_MPIFORT, TENON_TEST_MPIEXEC, TENON_TEST_PYTHON    or each command by itself
#
# For example: TENON_TEST_MPIS=mpich TENON_TEST_MPI_PREFIX=/opt/mpich make check TESTS=test/mpi/jobs.sh
# shellcheck disable=SC2317  # the cases are called by name
set -u
here=$TENON_SOURCE_DIR/test/mpi
# shellcheck source=test/packaging/cases.sh
. "$TENON_SOURCE_DIR/test/packaging/cases.sh"
# shellcheck source=test/mpi/launch.sh
. "$here/launch.sh"
# shellcheck source=test/mpi/seeded_cases.sh
. "$here/seeded_cases.sh"
# shellcheck source=test/mpi/program_cases.sh
. "$here/program_cases.sh"
# shellcheck source=test/mpi/guest_cases.sh
. "$here/guest_cases.sh"
# shellcheck source=test/mpi/endurance_cases.sh
. "$here/endurance_cases.sh"

# One case on each line, with its arguments. Under a sanitizer, only those that check Tenon's use of memory most.
list_cases() {
    if [ -z "$sanitizer_runtime" ]; then
        seeded_cases && program_cases && guest_cases "$1" && endurance_cases
    elif [ "$1" = openmpi ]; then
        seeded_cases | grep one_host
        guest_cases "$1" | grep -E 'far_ahead|repeated_calls'
    fi
}

for mpi in ${TENON_TEST_MPIS:-}; do
    list_cases "$mpi" | sed "s/^/under $mpi /"
done | grep -E "${TENON_TEST_FILTER:-.}" >cases

why=
[ -s cases ] || why='no case matches the filter, or the binding is built for no MPI'
command -v jq >/dev/null || why='there is no jq'
if [ -n "$why" ]; then
    echo "[  SKIPPED ] $why (0 ms)"
    exit 77
fi
while read -r line; do set -- "$@" "$line"; done <cases
run_cases "$@"
