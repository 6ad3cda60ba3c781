# shellcheck shell=sh disable=SC2154,SC2034  # launch.sh shares its variables
# Random sequences of calls (seeded/main.c), which must leave every buffer as the plain MPI does.

seeded_cases() {
    name=a_seeded_sequence_leaves_the_same_buffers
    if [ -z "${TENON_TEST_SEEDS:-}" ]; then
        printf "$name one_host %s\n" '2 defaults' '2 all' '3 all' '3 ring' '3 experiment' '4 defaults' '4 all' '4 doubling'
        printf "$name two_hosts %s\n" '3 defaults' '3 all' '3 experiment' '3 ofi' '3 tcp' '4 all' '4 ucx'
        return
    fi
    for ranks in 2 3 4; do
        printf "$name one_host $ranks %s\n" defaults all doubling ring experiment
        printf "$name two_hosts $ranks %s\n" defaults all doubling ring experiment tcp ofi ucx
    done
}

use_settings() {
    [ "$1" = defaults ] || take_all
    case $1 in
    doubling | ring) export TENON_MCA_coll="$1" ;;
    experiment)
        unset TENON_MCA_coll TENON_MCA_barrier
        export TENON_MCA_experiment_a='coll=native barrier=native' TENON_MCA_experiment_b='coll=^native barrier=^native' \
            TENON_MCA_experiment_guard=0 TENON_MCA_experiment_block_time=100us TENON_MCA_experiment_log="$PWD/blocks"
        ;;
    tcp | ofi | ucx)
        [ -f "$libraries/tenon/tenon_transport_$1.so" ] || skip "the transport $1 is not built"
        export TENON_MCA_transport="shm,$1"
        ;;
    esac
}

usage_shows_settings() {
    case $1/$host_count in
    defaults/1) has_taken 1 allreduce ;;
    defaults/2) holds "$(calls '.component == "native"')" -gt 0 ;;
    doubling/* | ring/*) holds "$(calls ".component == \"$1\"")" -gt 0 ;;
    experiment/*) holds "$(calls '.component == "native"')" -gt 0 && has_taken 1 allreduce broadcast ;;
    *)
        has_taken 1 barrier broadcast gather gatherv scatter scatterv allgather allgatherv alltoall alltoallv reduce \
            allreduce reduce_scatter inclusive_scan exclusive_scan
        ;;
    esac
}

# name_first_difference EXPECTED-LOG LOG
name_first_difference() {
    cmp -s "$1" "$2" && return
    line=$(diff "$1" "$2" | sed 's/[^0-9].*//; q')
    echo "$2 differs from the plain MPI's. The calls up to there:"
    head -n "${line:-0}" "$1" | tail -n 4
    diff "$1" "$2" | grep -m 1 '^>'
    return 1
}

# a_seeded_sequence_leaves_the_same_buffers one_host|two_hosts RANKS SETTINGS
a_seeded_sequence_leaves_the_same_buffers() {
    "$1" && build seeded && use_settings "$3" || return 1
    # The MPIs' faster algorithms crash or hang on some legal calls, such as those whose ranks use different types.
    export OMPI_MCA_coll=^tuned,han,adapt MPIR_CVAR_DEVICE_COLLECTIVES=none MPIR_CVAR_ALLGATHERV_INTRA_ALGORITHM=ring \
        MPIR_CVAR_ALLGATHERV_PIPELINE_MSG_SIZE=1000000000
    seeds=${TENON_TEST_SEEDS:-1}
    time_limit=$((100 + 20 * seeds))
    # Each shape of job has seeds of its own.
    sequence="$((${TENON_TEST_FIRST_SEED:-1} + 1000000 * (10 * host_count + $2))) $seeds $((1200 / host_count))"
    plain=../plain-$1-$2
    # shellcheck disable=SC2086  # a list of words
    if [ ! -d "$plain" ]; then
        mkdir plain
        launch "$2" ../seeded plain/log $sequence || { echo 'the plain MPI has failed:' && tail -n 2 plain/log.* && return 1; }
        mv plain "$plain"
    fi
    # shellcheck disable=SC2086
    with_tenon "$2" ../seeded log $sequence
    verdict=$?
    for log in "$plain"/log.*; do name_first_difference "$log" "${log##*/}" || verdict=1; done
    [ $verdict = 0 ] && usage_shows_settings "$3"
}
