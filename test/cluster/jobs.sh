#!/bin/sh
# Jobs on three hosts with unequal numbers of ranks, which `tenon run` hands to mpirun and to srun.
# shellcheck disable=SC2154,SC2317  # hosts.sh sets cluster and agent, and the cases are called by name
set -u
# shellcheck source=test/api/job.sh
. "$TENON_SOURCE_DIR/test/api/job.sh"
PATH=$PATH:/usr/sbin:/sbin
here=$TENON_SOURCE_DIR/test/cluster

if [ $# = 0 ]; then
    # shellcheck disable=SC2046  # a list of names
    unset $(env | grep -oE '^(SLURM|PBS|LSB|PE)_[A-Z_]*')
    why='there is no mpirun.openmpi'
    if command -v mpirun.openmpi >/dev/null; then
        "$here/hosts.sh" "$here/jobs.sh" mpirun
        status=$?
        [ $status = 77 ] || exit $status
        why='network namespaces cannot be made'
    fi
    skip "$why"
    exit 77
fi

cd "$cluster" || exit 1
export OMPI_MCA_plm_rsh_agent="$agent" OMPI_MCA_oob_tcp_if_include=eth0 OMPI_MCA_plm_rsh_no_tree_spawn=1
export PRTE_MCA_plm_ssh_agent="$agent" PRTE_MCA_prte_if_include=eth0 PRTE_MCA_plm_ssh_no_tree_spawn=1
hosts=h1:1,h2:3,h3:2

# check CASE [ARGUMENT]
check() {
    : >said
    if "$@" >log 2>&1; then
        echo "[       OK ] $*"
    else
        cat log said
        echo "[  FAILED  ] $1"
        status=1
    fi
}

run() { timeout 120 "$TENON_TEST_COMMAND" run -x LD_LIBRARY_PATH "$@"; }
sent_by() { "$agent" h1 cat "/sys/class/net/$1/statistics/tx_bytes"; }

a_site_experiments_rolls_out_and_rolls_back() { "$here/site.sh"; }

the_examples_are_right() {
    text=$TENON_SOURCE_DIR/docs
    "$TENON_TEST_EXAMPLES/wordcount" --top 0 "$text"/*.md >expected && [ -s expected ] &&
        run -n 6 --hosts "$hosts" --mca transport "shm,$1" "$TENON_TEST_EXAMPLES/wordcount" --top 0 "$text"/*.md >said &&
        cmp said expected &&
        run -n 6 --hosts "$hosts" --mca transport "shm,$1" "$TENON_TEST_EXAMPLES/heat" --size 37 --steps 60 >said &&
        grep 'every cell equals' said &&
        run -n 6 --hosts "$hosts" --mca transport "shm,$1" "$TENON_TEST_EXAMPLES/heat" --size 37 --steps 60 --halo send >said &&
        grep 'every cell equals' said
}

# large_transfers_are_striped NETWORK SECOND-INTERFACE HOW-IT-IS-NAMED
large_transfers_are_striped() {
    first=$(sent_by eth0) && second=$(sent_by "$2") &&
        job 2 'Transport.MoreMemory*' --hosts h1,h2 --mca transport "shm,$1" --mca transport_links 2 \
            --mca transport_if_include "eth0,$3" &&
        [ $(($(sent_by eth0) - first)) -gt 12000000 ] && [ $(($(sent_by "$2") - second)) -gt 12000000 ]
}

a_connection_that_leads_nowhere_names_both_ends() {
    ! run -n 2 --hosts h1,h2 --mca transport "$1" --mca transport_if_include void0 --mca transport_connect_timeout 200ms \
        "$TENON_TEST_DIR/scenario" hello >said 2>&1 &&
        grep -E 'on h[12] \(void0, 10.77.9.[12]\) cannot reach rank . on h[12] \(void0, 10.77.9.[12]\)' said
}

an_address_that_both_hosts_have_is_refused() {
    ! run -n 2 --hosts h1,h2 --mca transport "$1" --mca transport_if_include docker0 "$TENON_TEST_DIR/scenario" hello >said 2>&1 &&
        grep 'both hosts have that address' said
}

ethernet_gets_tcp_and_loads_no_library() {
    [ "$(run -n 3 --hosts h1:2,h2 "$TENON_TEST_DIR/scenario" show-libraries | tee said | xargs)" = 'shm,tcp none,none' ]
}

# carries INTERFACE NAME: with transport_if_include = NAME, that interface carries the job's data.
carries() {
    before=$(sent_by "$1") &&
        [ "$(run -n 2 --hosts h1,h2 --mca transport_if_include "$2" "$TENON_TEST_DIR/scenario" all-pairs 2>said)" = 4 ] &&
        [ ! -s said ] && [ $(($(sent_by "$1") - before)) -gt 800000 ]
}

# on_two_hosts COMMAND...: runs commands of `ip`, in which N stands for the host's number and M for the other's.
on_two_hosts() {
    for n in 1 2; do
        printf '%s\n' "$@" | sed "s/N/$n/g; s/M/$((3 - n))/g" | "$agent" "h$n" ip -batch - || return
    done
}

an_interface_is_known_by_every_name_that_ip_prints() {
    on_two_hosts 'link property add dev eth1 altname enp175s0f0np0v123' && carries eth1 enp175s0f0np0v123 && carries eth1 eth1@if40001
}

# With arp_ignore, Linux would not answer for an address that has a peer.
an_address_of_any_kind_can_be_named() {
    for host in h1 h2; do "$agent" "$host" 'echo 0 >/proc/sys/net/ipv4/conf/all/arp_ignore'; done
    on_two_hosts 'address add fd77::N/64 dev eth1 nodad' 'address add fe80::77:N/64 dev eth1 nodad' \
        'address add 10.78.0.N/24 dev eth1 label eth1:data' 'address add 10.79.0.N peer 10.79.0.M dev eth1' \
        'address add 10.80.0.N/32 dev lo' 'route add 10.80.0.M via 10.77.1.M' &&
        for name in fd77::/64 fe80::77:0/112 eth1:data 10.79.0.0/24 lo; do
            carries eth1 "$name" || return 1
        done
}

# The hosts can send to no port of eth1's network but the range, as behind a firewall.
a_range_of_ports_gets_through_a_firewall() {
    on_two_hosts 'rule add priority 11 to 10.77.1.M dport 7000-7003 table main' \
        'rule add priority 12 to 10.77.1.M sport 7000-7003 table main' 'rule add priority 13 to 10.77.1.M ipproto tcp prohibit' || return 1
    set -- -n 4 --hosts h1:2,h2:2 --mca transport_if_include eth1 "$TENON_TEST_DIR/scenario" all-pairs
    ! run "$@" >said 2>&1 && grep 'cannot reach rank.*Permission denied' said &&
        [ "$(run --mca transport_port_min 7000 --mca transport_port_max 7003 "$@" 2>said)" = 16 ] && ! grep 'tenon:' said
    verdict=$?
    on_two_hosts 'rule delete priority 11' 'rule delete priority 12' 'rule delete priority 13'
    return "$verdict"
}

# await COUNT PATTERN: waits until COUNT lines of the job's output match PATTERN.
await() { timeout 60 sh -c "until [ \$(grep -c '$2' said) -ge $1 ]; do sleep 0.05; done"; }

# The test cuts eth1, because the launcher's own traffic is on eth0.
a_cut_link_ends_in_an_error() {
    run -n 3 --hosts h1:2,h2 --mca transport "shm,$1" --mca transport_if_include eth1 "$TENON_TEST_DIR/scenario" \
        churn allreduce -1 0 >said 2>&1 &
    await 3 started && "$agent" h2 ip link set eth1 down && cut_at=$(date +%s) && await 3 'PeerFailed . at .*out of reach'
    was_told=$?
    told_at=$(date +%s)
    wait $!
    "$agent" h2 ip link set eth1 up
    [ "$was_told" = 0 ] && [ $((told_at - cut_at)) -le 10 ]
}

# The hosts share one PID namespace, so this script can signal a rank on any host.
a_stall_is_reported_once_for_all_hosts() {
    run -n 6 "$@" --mca stall_warning 1s "$TENON_TEST_DIR/scenario" straggle barrier 1 5 >said 2>&1 &
    await 1 handled && sleep 2
    # shellcheck disable=SC2046  # a list of numbers
    kill -CONT $(sed -n 's/^rank [15] is //p' said)
    wait $! && [ "$(grep -c 'stalled for' said)" = 1 ] && grep 'Not arrived: ranks 1,5\.' said &&
        [ "$(grep -c 'sum 15' said)" = 6 ]
}

a_killed_rank_ends_the_job_in_time() {
    FAULT_HOSTS=h1,h2,h3 "$TENON_TEST_DIR/system_tests" --gtest_filter="Faults.*/$1" >said
}

variables_reach_other_hosts_by_pattern() {
    # shellcheck disable=SC2016  # the rank's shell expands it
    MINE_A=1 MINE_B=2 run -n 1 --hosts h2 --mca launch_env_include 'MINE_*' --mca launch_env_exclude '*_B' --tag-output \
        sh -c 'echo "$MINE_A,$MINE_B."' >said && grep '0.*: *1,\.' said
}

a_timeout_has_its_own_status() {
    run -n 2 --hosts h1,h2 --timeout 1s sleep 100
    [ $? = 124 ]
}

# directories_are_told_apart LEADERS ROOT-ROLES CASES DIRECTORY...: each host has a /dev/shm of its own.
directories_are_told_apart() {
    expected="leaders $1 root $2 $3 cases"
    shift 3
    { run -n 6 --hosts "$hosts" "$TENON_TEST_DIR/scenario" groups "$@" | grep -v '^node' &&
        run -n 6 --hosts "$hosts" "$TENON_TEST_DIR/scenario" warm-subsets "$@"; } >said && [ "$(xargs <said)" = "$expected" ]
}

a_tree_is_staged_on_every_host() {
    run -n 6 "$@" "$TENON_TEST_COMMAND" stage "$TENON_SOURCE_DIR/docs" "/dev/shm/staged$#" >said &&
        grep 'in 3 directories' said && for host in h1 h2 h3; do
        "$agent" "$host" diff -r "$TENON_SOURCE_DIR/docs" "/dev/shm/staged$#/docs" || return 1
    done
}

a_transport_is_checked_across_hosts() {
    run -n 2 --hosts h1,h2 "$TENON_TEST_COMMAND" check --quick transport "$1" >said && grep 'passed   flush_delivers, on 2' said && grep " passes: " said
}

without_a_network_the_job_is_refused() {
    ! run -n 2 --hosts h1,h2 --mca transport shm "$TENON_TEST_DIR/scenario" hello >said 2>&1 && grep 'spans 2 nodes' said
}

# The settings file is in h1's private /dev/shm, and rank 0 runs on another host.
settings_and_words_reach_hosts_that_lack_the_files() {
    echo 'barrier = tree' >/dev/shm/tuned.conf
    # shellcheck disable=SC2016  # the ranks' shells expand it
    TENON_MCA_wait_spin_time=7us run -n 3 "$@" --tune /dev/shm/tuned.conf --mca coll ring -x 'WORD=a; b' sh -c \
        'for name in barrier coll wait_spin_time; do set -- "$@" "$("$0" info --get $name)"; done; echo "$(hostname) $WORD $*"' \
        "$TENON_TEST_COMMAND" --mca '\:' '$(c) "d' >said || return 1
    # shellcheck disable=SC2016
    printf '%s a; b --mca : $(c) "d tree ring 7us\n' h2 h2 h3 >expected
    sort said | diff expected -
}

an_allocation_is_used_whole() {
    [ "$(run -n 3 hostname | sort | xargs)" = 'h1 h2 h3' ] || return 1
    run -n 1 --hosts h2 sh -c 'exit 5'
    [ $? = 5 ]
}

# places ARGUMENT...: the sorted output of a job, on one line.
places() { run "$@" | tee -a said | sort | xargs; }

# shellcheck disable=SC2016  # the ranks' shells expand it
several_programs_are_one_job() {
    show='echo $PMIX_RANK$0$WORD:$(hostname):$(pwd | grep -c ^/usr$)'
    [ "$(places --hosts h3,h2 -n 1 sh -c "$show" a : -n 3 -x WORD=x --wdir /usr sh -c "$show" b)" = \
        '0a:h3:0 1bx:h3:1 2bx:h2:1 3bx:h2:1' ] &&
        [ "$(places --hosts h2 -n 1 sh -c "$show" a : --hosts h3:2,h2 -n 3 sh -c "$show" b)" = \
            '0a:h2:0 1b:h3:0 2b:h3:0 3b:h2:0' ] &&
        [ "$(places --hosts h2,h3 -n 2 "$TENON_TEST_DIR/scenario" hello : --hosts h2 -n 1 "$TENON_TEST_DIR/scenario" hello)" = \
            '0 of 3 1 of 3 2 of 3' ]
}

# shellcheck disable=SC2016  # the ranks' shells expand it
ranks_are_placed_as_asked_and_know_their_places() {
    show='echo $TENON_RANK/$TENON_JOB_SIZE:$(hostname):$TENON_LOCAL_RANK/$TENON_LOCAL_SIZE'
    printf 'h2 slots=2\nh3:1\n' >machines
    [ "$(places --hostfile machines sh -c "$show")" = '0/3:h2:0/2 1/3:h2:1/2 2/3:h3:0/1' ] &&
        [ "$(places -f machines --map-by node sh -c "$show")" = '0/3:h2:0/2 1/3:h3:0/1 2/3:h2:1/2' ] &&
        [ "$(places -H h2,h3 -ppn 2 -n 3 --map-by socket hostname)" = 'h2 h2 h3' ] || return 1
    [ -z "${SLURM_JOB_ID:-}" ] || {
        [ "$(places -N 2 -n 3 sh -c "$show")" = '0/3:h1:0/2 1/3:h1:1/2 2/3:h2:0/1' ] && [ "$(places hostname)" = 'h1 h1 h2 h2 h3 h3' ]
    }
}

# The step leaves out the first node of the allocation, and its ranks start their program at the same instant.
# shellcheck disable=SC2016  # the ranks' shells expand it
two_nodes_that_start_together_meet() {
    for _ in 1 2 3 4 5 6; do
        rm -f ready.*
        timeout 60 srun --mpi=pmix --nodes=2 --nodelist=h2,h3 \
            sh -c ': >ready.$PMIX_RANK; until [ -e ready.0 ] && [ -e ready.1 ]; do :; done
            exec "$0" hello' "$TENON_TEST_DIR/scenario" || return
    done
}

a_flushed_line_is_shown_unfinished() {
    run -n 1 --hosts h2 sh -c 'printf working; until [ -e seen ]; do sleep 0.05; done; rm seen' >said &
    await 1 working
    was_shown=$?
    touch seen
    wait $! && [ "$was_shown" = 0 ]
}

printed_lines_outlive_a_crash() {
    ! run -n 1 --hosts h2 "$TENON_TEST_DIR/scenario" print-and-die >said && grep 'step 1' said
}

# name_hosts PREFIX SUFFIX
name_hosts() { for host in h1 h2 h3; do "$agent" "$host" hostname "$1$host$2"; done; }

hosts_that_differ_after_the_first_dot_are_told_apart() {
    name_hosts pod. .test
    verdict=0
    for list in pod.h1.test,pod.h2.test,pod.h3.test 10.77.0.1,10.77.0.2,10.77.0.3 h1,pod.h2.test,10.77.0.3; do
        [ "$(places -n 3 --hosts "$list" hostname)" = 'pod.h1.test pod.h2.test pod.h3.test' ] &&
            [ "$(places --hosts "$list" -n 1 hostname : -n 2 hostname)" = 'pod.h1.test pod.h2.test pod.h3.test' ] &&
            ! run -n 3 --hosts "$list" --mca transport shm "$TENON_TEST_DIR/scenario" hello >refusal 2>&1 &&
            grep 'spans 3 nodes' refusal || verdict=1
    done
    name_hosts '' ''
    return "$verdict"
}

short_names_serve_for_hosts_that_have_a_domain() {
    name_hosts '' .test
    (
        for list in h1,h2,h3 pod.h1.test,h2,h3; do
            [ "$(places -n 3 --hosts "$list" hostname)" = 'h1.test h2.test h3.test' ] || exit 1
        done
        export PE_HOSTFILE="$cluster/queues" SGE_ROOT="$cluster" ARC=mock JOB_ID=1
        [ "$(places -n 4 hostname)" = 'h1.test h2.test h2.test h3.test' ]
    )
    verdict=$?
    name_hosts '' ''
    return "$verdict"
}

# a_mock_allocation_is_used_whole VARIABLE=VALUE...: it has one slot on h1, three on h2 and two on h3.
# shellcheck disable=SC2016  # the ranks' shells expand it
a_mock_allocation_is_used_whole() (
    export "${@?}"
    [ "$(places -n 5 hostname)" = 'h1 h2 h2 h3 h3' ] &&
        [ "$(places -n 9 hostname)" = 'h1 h1 h2 h2 h2 h2 h3 h3 h3' ] &&
        [ "$(places -n 3 --hosts h1:2,h3 hostname)" = 'h1 h1 h3' ] &&
        [ "$(places -n 1 hostname : -n 2 sh -c 'echo "b$(hostname)"')" = 'bh2 bh3 h1' ] &&
        [ "$(places -n 2 "$TENON_TEST_COMMAND" run -n 2 hostname)" = 'h1 h1 h2 h2' ]
)

if [ "$1" = slurm ]; then
    salloc --quiet --nodes=3 "$here/jobs.sh" allocation tcp || status=1
    if command -v mpicc.openmpi >/dev/null && echo "$TENON_TEST_MPIS" | grep -qw openmpi; then
        check a_site_experiments_rolls_out_and_rolls_back
    else
        skip 'Tenon is not built for Open MPI'
    fi
    exit $status
fi

if [ "$1" = allocation ]; then
    check several_programs_are_one_job
    check ranks_are_placed_as_asked_and_know_their_places
    check two_nodes_that_start_together_meet
    check a_flushed_line_is_shown_unfinished
    check an_allocation_is_used_whole
    check settings_and_words_reach_hosts_that_lack_the_files --hosts h2,h3
    job 5 'Transport.*:Conformance.*'
    check variables_reach_other_hosts_by_pattern
    check a_stall_is_reported_once_for_all_hosts
    check a_tree_is_staged_on_every_host
    check a_killed_rank_ends_the_job_in_time "$2"
    check a_transport_is_checked_across_hosts "$2"
    exit $status
fi

check without_a_network_the_job_is_refused
check settings_and_words_reach_hosts_that_lack_the_files --hosts h2,h3
check variables_reach_other_hosts_by_pattern
check a_timeout_has_its_own_status
command -v prterun >/dev/null || check a_flushed_line_is_shown_unfinished # prterun forwards only whole lines
check printed_lines_outlive_a_crash
printf '%s\n' h1 h2 h2 h3 h2 h3 >nodes
printf '%s all.q UNDEFINED\n' 'h1 1' 'h2 3' 'h3 2' >queues
check a_mock_allocation_is_used_whole "PBS_NODEFILE=$cluster/nodes"
check a_mock_allocation_is_used_whole 'LSB_MCPU_HOSTS=h1 1 h2 3 h3 2'
# With these variables, a launcher that is built for Grid Engine reads the allocation itself, and calls qrsh.
mkdir -p bin/mock && ln -s "$agent" bin/mock/qrsh
check a_mock_allocation_is_used_whole "PE_HOSTFILE=$cluster/queues" "SGE_ROOT=$cluster" ARC=mock JOB_ID=1
check short_names_serve_for_hosts_that_have_a_domain
check ethernet_gets_tcp_and_loads_no_library
check a_range_of_ports_gets_through_a_firewall
for network in tcp ofi ucx; do
    has_transport $network || continue
    set -- --hosts $hosts -x LD_LIBRARY_PATH --mca transport shm,$network
    job 6 'Transport.*:Atomics/3.*:Messages.Streams*:Conformance.*:Pacer.*' "$@" --mca barrier hierarchical --mca coll hierarchical
    job 6 'Conformance.*' "$@" --mca barrier dissemination --mca coll doubling
    job 6 'Conformance.*' "$@" --mca barrier tree --mca coll ring --mca transport_links 2 --mca transport_if_include 10.77.0.0/24
    job 6 'Pacer.Random*' "$@" --mca pacer fifo
    job 6 'Pacer.Random*:PacerModes.Repro*' "$@" --mca pacer_chunk_size 20001 --mca pacer_reproducible true
    job 6 'PacerModes.Compr*' "$@" --mca pacer_compression bf16
    job 6 'Conformance.NoRank*' "$@" --mca barrier central
    program=shmem_tests
    job 6 '*' "$@"
    program=job_tests
    check large_transfers_are_striped $network eth1 10.77.1.0/24
    # UCX does not bind its outgoing TCP connections, so they all have one source address.
    [ $network = ucx ] || check large_transfers_are_striped $network twin0 twin0
    for case in the_examples_are_right a_connection_that_leads_nowhere_names_both_ends an_address_that_both_hosts_have_is_refused \
        a_transport_is_checked_across_hosts a_cut_link_ends_in_an_error a_killed_rank_ends_the_job_in_time; do
        check $case $network
    done
done

check a_stall_is_reported_once_for_all_hosts --hosts $hosts
check a_tree_is_staged_on_every_host --hosts $hosts
check several_programs_are_one_job
check ranks_are_placed_as_asked_and_know_their_places
check hosts_that_differ_after_the_first_dot_are_told_apart
mkdir -p one other
"$agent" h2 "mkdir /dev/shm/mounted && mount --bind $cluster/one /dev/shm/mounted"
check directories_are_told_apart 011144 brwwrw 16 /dev/shm/private
check directories_are_told_apart 000000 bwwwww 4 one /dev/shm/mounted /dev/shm/mounted/. one "$cluster/one" other/../one
check directories_are_told_apart 011040 brwwrw 16 other /dev/shm/mixed /dev/shm/mixed other /dev/shm/mixed other

if command -v slurmd >/dev/null && command -v munged >/dev/null && [ "$(awk '{print $3}' /proc/self/uid_map)" != 1 ]; then
    "$here/slurm.sh" "$here/jobs.sh" slurm || status=1
else
    skip 'Slurm needs root, and the packages slurm-wlm and munge'
fi

# These come last, because the addresses that they add stay.
check an_interface_is_known_by_every_name_that_ip_prints
check an_address_of_any_kind_can_be_named
exit $status
