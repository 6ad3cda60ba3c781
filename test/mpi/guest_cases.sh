# shellcheck shell=sh disable=SC2154  # launch.sh shares its variables
# A program behaves under Tenon as it does without, and its operator learns more. The programs are in scenarios/.

guest_cases() {
    printf 'roots_and_leaves_run_ahead %s\n' defaults all experiment
    printf 'transfers_move_while_a_rank_waits %s\n' one_host two_hosts
    printf 'a_thread_level_works %s\n' single funneled serialized multiple
    printf 'ranks_that_disagree_get_an_error_with_both_sides %s\n' count call
    echo the_job_fails_if_a_rank_that_ran_ahead_has_missed_the_error
    printf 'a_disagreement_ends_the_job_by_default %s\n' count ahead
    echo a_fatal_error_waits_until_its_reason_is_read
    printf 'a_job_goes_on_if_a_rank_starts_with_little_memory %s\n' 4 32
    printf '%s\n' wrong_arguments_raise_the_errors_of_the_mpi a_stall_report_names_the_missing_rank \
        the_trace_has_the_calls sums_have_the_same_bits_on_all_ranks_and_in_each_run extremes_respect_the_sign_of_a_type \
        the_memory_of_a_gpu_is_never_touched a_job_that_starts_with_a_gpu_is_left_alone \
        a_job_goes_on_if_tenon_cannot_start_on_one_rank a_job_goes_on_if_teams_use_up_the_memory \
        a_job_goes_on_if_one_rank_cannot_pack_its_data freed_communicators_give_all_back \
        delete_callbacks_may_call_collectives an_exit_handler_may_finalize spawned_ranks_join_in \
        'the_process_is_as_the_mpi_leaves_it one_host' 'the_process_is_as_the_mpi_leaves_it two_hosts' a_rank_may_fork \
        rules_give_some_sizes_to_the_mpi tenon_ab_compares_the_mpi_with_tenon a_rank_may_run_far_ahead \
        a_large_call_is_never_copied_whole a_rank_sleeps_in_finalize repeated_calls_are_right \
        the_run_record_has_the_calls_of_both_tenon_and_the_mpi
    [ "$1" != mpich ] || printf '%s\n' a_sparse_alltoallv_holds_no_rank the_type_of_an_empty_block_is_ignored \
        a_rank_is_quiet_before_mpich_4_closes_its_connections
}

# scenario RANKS NAME [ARGUMENT]
scenario() {
    ranks=$1
    shift
    build scenarios && with_tenon "$ranks" ../scenarios "$@"
}

# says_the_same_as_without_tenon NAME [FILTER]
says_the_same_as_without_tenon() {
    build scenarios && launch 2 ../scenarios "$1" && grep . said.* >plain && scenario 2 "$1" &&
        grep . said.* >tenon && ${2:-cat} plain >expected && ${2:-cat} tenon | diff -U 1 expected -
}

# mock NAME: builds that library, and the command ./beneath, which preloads it after all others.
mock() {
    build scenarios && compile -shared -fPIC "$here/mocks/$1.c" -o mock.so || return 1
    # shellcheck disable=SC2016  # the script expands them
    printf '#!/bin/sh\nLD_PRELOAD=${LD_PRELOAD:+$LD_PRELOAD:}%s exec "$@"\n' "$PWD/mock.so" >beneath && chmod +x beneath
}

roots_and_leaves_run_ahead() {
    export MPIR_CVAR_DEVICE_COLLECTIVES=none # MPICH 5's collectives in shared memory do not
    use_settings "$1" && scenario 2 run_ahead && has_taken 100 broadcast reduce
}

a_rank_may_run_far_ahead() { scenario 2 run_far_ahead && has_taken 2200 broadcast && has_taken 600 reduce; }
a_sparse_alltoallv_holds_no_rank() { scenario 3 sparse_alltoallv; }
the_type_of_an_empty_block_is_ignored() { take_all && scenario 2 unused_types && has_taken 2 alltoallv; }
repeated_calls_are_right() { scenario 2 repeated_calls && has_taken 6000 allreduce && has_taken 80 broadcast; }
a_rank_sleeps_in_finalize() { scenario 2 finalize_early && has_taken 2 broadcast; }

a_large_call_is_never_copied_whole() {
    take_all && scenario 2 large_calls && has_taken 2 allreduce && holds "$(left_to_mpi 'would have to copy')" = 2
}

transfers_move_while_a_rank_waits() { "$1" && take_all && scenario 2 progress_in_barrier && has_taken 40 barrier; }

# Each rank makes 264 calls, of which 26 are the first on a communicator.
a_thread_level_works() { take_all && scenario 2 threads "$1" && has_taken 476 allreduce; }

wrong_arguments_raise_the_errors_of_the_mpi() {
    take_all && says_the_same_as_without_tenon wrong_arguments && has_printed_lines 0 || return 1
    ! grep 'checks no arguments' plain || skip 'this MPI is built to check no arguments'
    has_taken 10 broadcast gather scatter reduce allreduce reduce_scatter inclusive_scan exclusive_scan allgather \
        allgatherv alltoall alltoallv
}

shows_both_sides() {
    case $1 in count) first=allreduce ;; call) first=barrier ;; ahead) first='(bcast|broadcast)' ;; esac
    grep -iE "^tenon: the ranks disagree on a collective call: rank 0 .*called .*$first.*, and rank 1 .*called .*allreduce" errors
}

ranks_that_disagree_get_an_error_with_both_sides() {
    take_all && scenario 2 disagree "$1" && shows_both_sides "$1" && has_taken 6 allreduce &&
        holds "$(left_to_mpi)" -ge 20
}

# Rank 0's broadcast has returned MPI_SUCCESS, though no rank has its data.
the_job_fails_if_a_rank_that_ran_ahead_has_missed_the_error() {
    take_all && ! scenario 2 disagree ahead && holds "$job_status" = 1 && shows_both_sides ahead &&
        grep 'the call returned' said.1 && grep 'the job will fail' errors
}

a_disagreement_ends_the_job_by_default() {
    take_all && ! scenario 2 disagree "$1,fatal" && holds "$job_status" != 124 && shows_both_sides "$1" &&
        holds ! -e said.0 && holds ! -e said.1
}

a_fatal_error_waits_until_its_reason_is_read() {
    build scenarios && take_all && ! with_tenon 2 "$here/slow_reader.sh" ../scenarios disagree count,fatal &&
        holds "$job_status" != 124 && holds -e reading
}

a_stall_report_names_the_missing_rank() {
    build scenarios && take_all || return 1
    with_tenon 2 --mca stall_warning 200ms ../scenarios straggle &
    until grep -is 'stalled for .*barrier.*Not arrived: rank 1\.' errors || ! kill -0 $!; do sleep 0.05; done
    touch go
    wait $! && grep 'Not arrived: rank 1\.' errors && has_taken 2 barrier
}

the_trace_has_the_calls() {
    take_all && export TENON_MCA_trace_file=trace && scenario 2 sums && has_taken 280 allreduce || return 1
    for rank in 0 1; do
        holds "$(jq "[.. | objects | select(.cat == \"collective\" and .pid == $rank and (.name | test(\"allreduce\"; \"i\")))] |
            length" trace)" -ge 140 || return 1
    done
}

sums_have_the_same_bits_on_all_ranks_and_in_each_run() {
    take_all && scenario 3 inexact_sums && cp said.0 first && diff first said.1 && diff first said.2 &&
        scenario 3 inexact_sums && diff first said.0 && has_taken 72 allreduce
}

extremes_respect_the_sign_of_a_type() { take_all && scenario 2 extremes && has_taken 40 allreduce; }

mock_gpu() { mock gpu_aware_mpi && $CC -shared -fPIC -Wl,-soname,libcuda.so.1 "$here/mocks/gpu_runtime.c" -o libcuda.so.1; }

# Of each rank's 2,000 calls with the runtime, Tenon may take 1,024 that can be guarded, and the broadcasts among them.
the_memory_of_a_gpu_is_never_touched() {
    mock_gpu && take_all && with_tenon 2 ./beneath ../scenarios gpu_buffers &&
        has_taken 20 broadcast allreduce allgather alltoall && holds "$(left_to_mpi gpu)" -ge 1260
}

a_job_that_starts_with_a_gpu_is_left_alone() {
    mock_gpu && take_all && with_tenon 2 ./beneath ../scenarios gpu_buffers early && has_taken_nothing
}

a_job_goes_on_if_tenon_cannot_start_on_one_rank() {
    scenario 1 sums : -n 1 tenon mpi env TENON_MCA_transport=nonesuch ../scenarios sums && has_printed_lines 1 &&
        grep nonesuch errors && has_taken_nothing
}

# a_job_goes_on_if_a_rank_starts_with_little_memory MIB: 4 MiB are too few for Tenon, and 32 may be.
a_job_goes_on_if_a_rank_starts_with_little_memory() {
    mock little_memory && take_all && with_tenon 2 ./beneath env SPARE_MIB="$1" ../scenarios start_with_little_memory ||
        return 1
    if [ "$1" = 4 ] || grep -q '^tenon:' errors; then
        has_printed_lines 1 && has_taken_nothing
    else
        has_taken 20 allreduce
    fi
}

a_job_goes_on_if_teams_use_up_the_memory() {
    take_all && export TENON_MCA_memory_limit=8M && scenario 2 many_communicators && has_printed_lines 1 &&
        grep -i memory errors && has_taken 4 allreduce broadcast && holds "$(left_to_mpi)" -gt 600
}

a_job_goes_on_if_one_rank_cannot_pack_its_data() {
    take_all && scenario 2 large_type_with_little_memory && has_printed_lines 1 && grep -i memory errors &&
        has_taken 20 allreduce
}

freed_communicators_give_all_back() { take_all && scenario 2 brief_communicators && has_taken 5000 allreduce; }

delete_callbacks_may_call_collectives() {
    take_all && scenario 2 delete_callbacks && has_taken 18 allreduce &&
        holds "$(sort said.0 | xargs)" = 'early early late late self' && diff said.0 said.1
}

an_exit_handler_may_finalize() {
    # shellcheck disable=SC2016  # each rank's shell expands it
    build scenarios && take_all && with_tenon 2 sh -c '../scenarios finalize_at_exit; echo $? >>statuses' &&
        holds "$(sort statuses | xargs)" = '0 3' && grep finalized said.0 && has_printed_lines 0 && has_taken 40 allreduce
}

# The parents' calls on the merged communicator and on its copy are the MPI's.
spawned_ranks_join_in() {
    build scenarios && launch 2 ../scenarios spawn || return 1
    ! grep -s 'cannot spawn' said.0 || skip 'this MPI cannot spawn'
    take_all && scenario 2 spawn && has_taken 40 allreduce && holds "$(left_to_mpi)" -ge 40
}

the_process_is_as_the_mpi_leaves_it() {
    "$1" && take_all && says_the_same_as_without_tenon describe_process 'sort -u' && has_taken 20 allreduce
}

a_rank_is_quiet_before_mpich_4_closes_its_connections() {
    "$mpiexec" --version | grep 'Version: *4\.0' || skip 'this is not MPICH 4.0'
    two_hosts && mock ucx_closing && with_tenon 2 ./beneath ../scenarios sums || return 1
    [ -e quiet ] || skip 'this MPICH does not use UCX'
    holds "$(wc -l <quiet)" = 2 && holds "$(sort -n quiet | head -n 1)" -ge 20
}

a_rank_may_fork() { take_all && scenario 2 fork_children && has_printed_lines 0 && has_taken 180 allreduce; }

rules_give_some_sizes_to_the_mpi() {
    export TENON_MCA_coll_rules='allreduce bytes>=1K: native; allreduce: doubling'
    scenario 2 sums && holds "$(calls '.component == "native" and .operation == "allreduce"')" = 80 &&
        holds "$(calls '.component == "doubling"')" -ge 200
}

the_run_record_has_the_calls_of_both_tenon_and_the_mpi() {
    export TENON_MCA_coll_rules='allreduce bytes>=1K: native; allreduce: doubling' TENON_MCA_usage_receipt_directory=records
    mkdir records && scenario 2 sums && tenon usage records --json >report && cat report || return 1
    holds "$(jq .totals.calls report)" = $(($(taken) + $(left_to_mpi))) &&
        holds "$(jq '[.calls[] | select(.component == "the MPI" and .size != "no size") | .calls] | add' report)" -ge 80 &&
        holds "$(jq '.left_to_mpi[] | select(.reason | test("rule")) | .calls == 80 and .communication > 0' report)" = true
}

tenon_ab_compares_the_mpi_with_tenon() {
    build scenarios || return 1
    # shellcheck disable=SC2016  # each trial's shell expands them
    timeout -k 5 300 tenon ab --a coll=native --b coll=^native --max-trials 2 --json -- \
        sh -c '"$0" -n 2 tenon mpi ../scenarios sums && mv usage "usage.$TENON_MCA_coll"' "$mpiexec" >verdict 2>errors
    cat verdict errors
    holds "$(jq .pairs verdict)" = 2 && ! grep 'no effect' verdict errors && cp usage.native usage &&
        holds "$(calls '.component == "native"')" -ge 280 && cp usage.^native usage && has_taken 280 allreduce
}
