#!/bin/sh
# Runs one fixture on every transport, with all ranks on this machine. The networks use only its loopback interface.
set -u
# shellcheck source=test/api/job.sh
. "$TENON_SOURCE_DIR/test/api/job.sh"

memory='Transport.*:Memory.*:Atomics/*:Layouts.*:StartedRma.*'
fixture="$memory:Messages.*:SendReceive.*:MatchingScript.*:Conformance.*:Disagreement.*:Pacer.*"

# The smallest sizes, and only the library's own operations.
tight='--mca transport_small_size 0 --mca transport_piece_size 20K --mca transport_message_size 2K
    --mca transport_pool_size 0 --mca transport_links 2 --mca rcache_interval_region_limit 4'

job 3 "$fixture" --mca transport postal
job 2 'StartedRma.*:SteeredRma.*' --mca transport steered
echo '== a job that fails on purpose'
timeout 300 "$TENON_TEST_COMMAND" run -n 2 --mca mca_component_path "$TENON_TEST_DIR/modules/good" --mca transport steered \
    "$TENON_TEST_DIR/$program" --gtest_color=no --gtest_also_run_disabled_tests --gtest_filter='SteeredRma.DISABLED_*'
[ $? = 42 ] || {
    echo '[  FAILED  ] the job did not end with status 42'
    status=1
}
job 2 "$fixture" --mca transport strict
# No sound component may offend the validators, nor suffer from a wrapper.
job 3 "$fixture:Tasks.*" --mca mca_validate true
job 2 "$fixture" --mca mca_validate true --mca mca_component_path "$TENON_TEST_DIR/modules/wrappers" \
    --mca transport inner,tcp --mca rcache inner,interval --mca scheduler inner --mca pacer inner
# shellcheck disable=SC2086  # a list of words
job 3 "$memory" --mca transport strict --mca transport_strict_rcache none $tight
job 3 "$fixture" --mca transport tcp
job 3 'Blocking.*:RandomPrograms.*' --mca transport tcp
# shellcheck disable=SC2086
job 2 "$memory:SendReceive.*:Disagreement.*" --mca transport tcp $tight
job 3 'Conformance.*:Disagreement.*' --mca transport tcp --mca coll ring --mca coll_eager_size 100 --mca transport_links 3
if has_transport ofi; then
    job 3 "$fixture" --mca transport ofi --mca transport_ofi_provider tcp
    job 2 "$fixture" --mca transport ofi --mca transport_ofi_provider shm --mca transport_ofi_coherent_atomics true
    # shellcheck disable=SC2086
    job 2 "$memory" --mca transport ofi --mca transport_ofi_provider tcp --mca transport_ofi_coherent_atomics true $tight
fi
if has_transport ucx; then
    job 3 "$fixture" --mca transport ucx --mca transport_ucx_tls tcp
    # shellcheck disable=SC2086
    job 2 "$memory" --mca transport ucx $tight
fi
exit $status
