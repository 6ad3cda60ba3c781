#!/bin/sh
# Runs OpenSHMEM's tests on every transport, and with each way to share the program's variables.
set -u
# shellcheck source=test/api/job.sh
. "$TENON_SOURCE_DIR/test/api/job.sh"
program=shmem_tests

job 1 '*'
job 2 '*'
job 5 '*' --mca coll_check true
job 3 '*' --mca transport_shm_inline false
job 3 '*' --mca transport postal
job 2 '*' --mca transport strict
job 2 'ShmemNonBlocking.*:ShmemAccess.*' --mca transport steered
job 3 '*' --mca transport tcp
has_transport ofi && job 3 '*' --mca transport ofi --mca transport_ofi_provider tcp
has_transport ucx && job 3 '*' --mca transport ucx --mca transport_ucx_tls tcp
exit $status
