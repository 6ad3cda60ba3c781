# shellcheck shell=sh disable=SC2154,SC2034  # launch.sh shares its variables
# Jobs in which a rank is killed at a random moment, and jobs that run for long. The programs are in scenarios/endurance.c.

endurance_cases() {
    printf 'a_death_ends_the_job_and_leaves_nothing %s\n' shm tcp
    printf 'memory_stays_flat %s\n' shm tcp
}

# A process that nobody has reaped yet has ended too.
ends_soon() {
    for _ in $(seq 100); do
        grep -qs '^State:.[^ZX]' "/proc/$1/status" || return 0
        sleep 0.1
    done
    echo "process $1 is left" && return 1
}

# a_death_ends_the_job_and_leaves_nothing TRANSPORT
a_death_ends_the_job_and_leaves_nothing() {
    take_all && mkdir shared || return 1
    export TENON_MCA_transport="$1" TENON_MCA_mca_explain=true TMPDIR="$PWD/shared"
    time_limit=30
    for seed in $(seq "${FAULT_SEED:-1}" $((${FAULT_SEED:-1} + ${FAULT_RUNS:-1} - 1))); do
        echo "seed $seed"
        ! scenario $((3 + seed % 2)) die_at_work "$seed" && holds "$job_status" != 124 && ! grep ': expected ' errors &&
            grep -q "transport for this job: $1" errors && holds -z "$(find shared -name '*tenon*')" || return 1
        for file in said.*; do ends_soon "$(cat "$file")" || return 1; done
    done
}

# memory_stays_flat TRANSPORT
memory_stays_flat() {
    take_all && export TENON_MCA_transport="$1"
    time_limit=$((120 + ${TENON_TEST_SOAK:-1}))
    scenario 4 soak "${TENON_TEST_SOAK:-1}"
    cat said.*
    holds "$job_status" = 0 && has_taken 100 allreduce broadcast barrier
}
