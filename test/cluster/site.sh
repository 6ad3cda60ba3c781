#!/bin/sh
# Plays a site from end to end, inside slurm.sh: the jobs of several users, an experiment, its verdicts, the roll-out and
# the roll-back. The site's barrier is `slow`. The planted barrier `picky` is faster for `solver` on several nodes, and
# slower for any other job.
# shellcheck disable=SC2154  # hosts.sh sets cluster
set -eu
first=2001 second=2002 third=2003 # the users
top=$cluster/site

# The users need an installation that they can read, and the site's folder is that installation's own.
chmod 755 "$cluster"
mkdir -p "$top/work" "$top/modules" "$top/logs" "$top/records"
cp -a "$(dirname "$(dirname "$TENON_TEST_COMMAND")")" "$top/prefix"
cp "$TENON_TEST_DIR"/modules/good/tenon_barrier_slow.so "$TENON_TEST_DIR"/modules/planted/tenon_barrier_picky.so "$top/modules"
cd "$top/work"
cp "$TENON_TEST_DIR/scenario" solver
cp solver relax
mpicc.openmpi -O1 "$TENON_SOURCE_DIR/test/mpi/loading/on_a_copy.c" -o melt
chmod -R a+rX "$top"
chmod 1733 "$top/logs" "$top/records"
cat /etc/passwd - >passwd <<END
user1:x:$first:$first::/nonexistent:/bin/sh
user2:x:$second:$second::/nonexistent:/bin/sh
user3:x:$third:$third::/nonexistent:/bin/sh
END
chmod 644 passwd
for host in h1 h2 h3; do "$agent" $host mount --bind "$PWD/passwd" /etc/passwd; done

export PATH="$top/prefix/bin:$PATH" LD_LIBRARY_PATH="$top/prefix/${TENON_TEST_LIBRARIES##*/}" TMPDIR=/dev/shm HOME=/nonexistent
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=eth0 OMPI_MCA_mpi_yield_when_idle=1
drop_ins=$top/prefix/etc/tenon/mca-params.d
cat >"$drop_ins/../mca-params.conf" <<END
mca_strict = true
mca_site_component_path = $top/modules
transport_if_include = eth0
usage_receipt_directory = $top/records
mpi_team_calls = 0
barrier = slow,*
END

# submit USER RANKS NODES COMMAND...
submit() {
    user=$1 ranks=$2 nodes=$3
    shift 3
    (umask 077 && exec setpriv --reuid "$user" --regid "$user" --clear-groups \
        timeout 120 srun --quiet --mpi=pmix --overcommit -n "$ranks" -N "$nodes" "$@")
}

# run_all_groups USER BARRIERS: one job of each group.
run_all_groups() {
    submit "$1" 2 1 ./solver barriers "$2" &
    submit "$1" 3 2 ./solver barriers "$2"
    wait $!
    submit "$1" 3 2 ./relax barriers "$2"
    # Slurm's default fence lets a rank leave MPI_Init early, and its first message can then crash Open MPI 4 in a peer.
    (export SLURM_PMIX_FENCE=ring && submit "$1" 2 2 tenon mpi ./melt "$2")
}

# The barriers of all jobs since the last call, as PROGRAM/NODES:BARRIER.
barriers() {
    jq -rs 'map("\(.job.program)/\(.nodes):\(.selected.barrier | join(","))") | unique | join(" ")' "$top"/records/*
    rm "$top"/records/*
}

# expect ACTUAL EXPECTED
expect() { [ "$1" = "$2" ] || ! echo "expected '$2', and got '$1'"; }

install_file() {
    tenon info --check "$1" 2>warnings && expect "$(cat warnings)" '' && install -m 644 "$1" "$drop_ins"
}

cat >90-experiment.conf <<END
experiment_b = barrier=picky
experiment_log = $top/logs
experiment_block_time = 10ms
experiment_until = 2999-12-31
END
install_file 90-experiment.conf

echo '== users who stay out'
submit $third 3 2 env TENON_MCA_barrier=tree ./solver barriers 3
submit $third 2 1 env TENON_MCA_experiment_opt_out=1 ./relax barriers 3
expect "$(jq -rs 'map(.experiment.reason | split(":")[0]) | sort | join("; ")' "$top"/records/*)" \
    'opted out; the user has set what it varies'
expect "$(barriers)" 'relax/1:slow solver/2:tree'
setpriv --reuid $third sh -c "echo '{\"format\":1,\"kind' >$top/logs/damaged.jsonl"

echo '== the experiment'
for user in $first $second $first $second $first $second $first $second; do
    run_all_groups "$user" 120
    tenon ab --from "$top/logs" --write 50-won.conf >verdicts
    if [ "$user" = $second ] && grep 'of 4 groups, B wins in 1, A wins in 3' verdicts; then break; fi
done
cat verdicts
grep -q 'of 4 groups, B wins in 1, A wins in 3' verdicts
expect "$(grep -c 'of them, by 2 users' verdicts)" 4
tenon usage "$top/records" | grep melt
rm "$drop_ins/90-experiment.conf" "$top"/records/*

echo '== the roll-out'
expect "$(grep -v '^#' 50-won.conf | paste -s)" \
    "$(printf '%s\t%s\t%s' '[program=solver partition=all ranks=3 nodes=2 transport=tcp mpi=no]' 'barrier += picky' '[all]')"
install_file 50-won.conf
run_all_groups $third 3
expect "$(barriers)" 'melt/2:slow relax/2:slow solver/1:slow solver/2:picky'
submit $third 3 2 env TENON_MCA_barrier=tree ./solver barriers 3
expect "$(barriers)" 'solver/2:tree'

echo '== the roll-back'
rm "$drop_ins/50-won.conf"
submit $first 3 2 ./solver barriers 3
expect "$(barriers)" 'solver/2:slow'
