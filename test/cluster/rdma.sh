#!/bin/sh
# Jobs on real verbs, on the emulated host of rdma_host.sh. All ranks are on that one host, so `shm` is left out. Each
# job takes seconds to start there, so what a stub can show is in test/system/rdma_test.cpp.
# shellcheck disable=SC2317  # the cases are called by name
set -u
# shellcheck source=test/api/job.sh
. "$TENON_SOURCE_DIR/test/api/job.sh"

if [ $# = 0 ]; then
    has_transport ofi || exit 77
    exec 3>&1
    # The command's output is on the host's standard output, and the reason for a skip on its standard error.
    why=$("$TENON_SOURCE_DIR/test/cluster/rdma_host.sh" "$TENON_SOURCE_DIR/test/cluster/rdma.sh" inside 2>&1 >&3)
    status=$?
    if [ $status = 77 ]; then skip "$why"; else echo "$why"; fi
    exit $status
fi

export TENON_MCA_transport=^shm TENON_MCA_transport_if_include=eth0
export UCX_TLS=^sm # or UCX would send the messages through its own shared memory

# check CASE [ARGUMENT...]
check() {
    : >said
    start=$(date +%s)
    if "$@" >log 2>&1; then
        echo "[       OK ] $* ($(($(date +%s) - start)) s)"
    else
        cat log said
        echo "[  FAILED  ] $1"
        status=1
    fi
}

tenon() { timeout 900 "$TENON_TEST_COMMAND" "$@"; }
scenario() { tenon run -n 2 "$TENON_TEST_DIR/scenario" "$@" >said 2>&1; }

# The kernel keeps a card's counters for 10 ms before it reads them anew.
packets_of() { sleep 0.05 && cat "/sys/class/infiniband/$1/ports/1/hw_counters/rcvd_pkts"; }

# carries CARD MEBIBYTES COMMAND...: the command succeeds, and the card receives at least that much, in its packets of 1 KiB.
carries() {
    card=$1 least=$(($2 * 1024)) before=$(packets_of "$1")
    shift 2
    "$@" || return 1
    packets=$(($(packets_of "$card") - before))
    echo "$card has received $packets packets"
    [ $packets -ge $least ] || {
        echo "[  FAILED  ] that is fewer than $least"
        return 1
    }
}

# The scenario broadcasts 1 MiB five times, and its source is registered once.
an_interface_finds_its_card() {
    TENON_MCA_transport_if_include=$1 carries "$2" 5 scenario reuse-a-buffer && [ "$(cat said)" = '4 1' ]
}

an_interface_without_a_card_gives_tcp() {
    TENON_MCA_transport_if_include=plain0 scenario show-libraries && [ "$(wc -l <said)" = 2 ] && grep '^tcp [a-z]* $' said &&
        grep 'cannot use RDMA.*rxe0 is on none of the allowed interfaces' said
}

a_read_only_source_travels_and_evicts_nothing() {
    carries rxe0 4 scenario send-read-only && [ "$(cat said)" = '0 evicted, reused' ]
}

a_small_get_needs_no_cpu_at_its_target() { scenario get-from-a-stopped-rank && [ "$(cat said)" = 42 ]; }

a_card_that_fails_under_ofi_is_used_through_ucx() {
    FI_PROVIDER=^verbs TENON_MCA_transport_if_include=eth0.7 a_read_only_source_travels_and_evicts_nothing
}

# With the check of addresses turned back on, UCX 1.13 gets no answer to its handshake. Later versions do.
a_handshake_without_an_answer_is_reported_and_aborts_nothing() {
    UCX_UD_VERBS_ETH_DGID_CHECK=y UCX_TLS=rc_v,tcp UCX_NET_DEVICES=rxe0:1,eth0 TENON_MCA_transport=ucx \
        TENON_MCA_transport_connect_timeout=2s scenario hello || grep 'no answer within' said || return 1
    ! grep -e Assertion -e 'signal 6' said
}

# with_locked_memory KIBIBYTES ARGUMENT...: runs `tenon` without root's right to pin any amount.
with_locked_memory() {
    limit=$(($1 * 1024))
    shift
    timeout 900 prlimit --memlock="$limit" setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock "$TENON_TEST_COMMAND" "$@"
}

too_little_locked_memory_is_named_once_and_the_job_goes_on() {
    with_locked_memory 64 run -n 2 "$TENON_TEST_DIR/scenario" show-libraries >said 2>errors || return 1
    cat errors
    grep '^tcp ' said && [ "$(wc -l <errors)" = 1 ] && grep 'cannot use RDMA.*may lock 64 KiB of memory. Raise .ulimit -l' errors
}

# rxm takes 34 MiB, and the test moves more than what is left.
registrations_leave_the_library_its_share_of_the_locked_memory() {
    carries rxe0 24 with_locked_memory 45000 run -n 2 "$TENON_TEST_DIR/job_tests" --gtest_filter='Transport.More*:Transport.Random*'
}

the_transport_passes_its_check() { carries rxe0 1 tenon check --quick -n 2 --timeout 10min transport ofi; }
the_cache_passes_its_check() { carries rxe0 1 tenon check --quick -n 2 --timeout 10min rcache interval; }

check an_interface_finds_its_card eth0.7 rxe0
check an_interface_finds_its_card bond1 rxe1
check an_interface_without_a_card_gives_tcp
check a_read_only_source_travels_and_evicts_nothing
check a_small_get_needs_no_cpu_at_its_target
check too_little_locked_memory_is_named_once_and_the_job_goes_on
check registrations_leave_the_library_its_share_of_the_locked_memory

memory='Transport.*:Memory.*:Atomics/*:Layouts.*:StartedRma.*'
carries rxe0 100 job 2 "$memory:Messages.*:SendReceive.*:MatchingScript.*:Conformance.*:Disagreement.*:Pacer.*" --mca transport ofi || status=1
carries rxe1 12 job 3 'Transport.*Flush*:Transport.*Fence*:Transport.More*' --mca transport ofi --mca transport_links 2 \
    --mca transport_if_include eth0,bond1 || status=1
if has_transport ucx; then
    check a_card_that_fails_under_ofi_is_used_through_ucx
    check a_handshake_without_an_answer_is_reported_and_aborts_nothing
    carries rxe0 24 job 2 'Transport.*:Memory.*' --mca transport ucx || status=1
fi
check the_transport_passes_its_check
check the_cache_passes_its_check

# The cache's own tests, on this host's kernel. Those that repeat a race thousands of times take most of a minute here.
"$TENON_TEST_DIR/unit_tests" --gtest_color=no \
    --gtest_filter='IntervalCache.*-*BruteForce*:*StillUnmapping*:*MoreEvents*:*FirstMunmap*:*NoThreadEver*' || status=1
exit $status
