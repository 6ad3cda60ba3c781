# shellcheck shell=sh disable=SC2154,SC2034,SC2086  # the scripts share variables, and commands and flags are lists of words
# For the cases of jobs.sh: how to build a program for an MPI, start it, and learn what Tenon did.

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
# Open MPI then starts sooner, and loads no network library.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=^ofi,openib,uct OMPI_MCA_osc=^ucx OMPI_MCA_odls_base_sigkill_timeout=0
# Without single copies, a large message needs its sender's help.
export OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_smsc=^cma,xpmem,knem UCX_TLS=posix,self
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo
export TENON_MCA_usage_summary=json

sanitizer_runtime=
case ${LDFLAGS:-} in *-fsanitize=address*) sanitizer_runtime=$($CC -print-file-name=libasan.so) ;; esac

# under MPI CASE [ARGUMENT...]: runs the case in an empty folder. Programs are built once, in the folder above it.
under() {
    mpi=$1
    shift
    bin=${TENON_TEST_MPI_PREFIX:+$TENON_TEST_MPI_PREFIX/bin/}
    suffix=.$mpi
    [ -z "$bin" ] || suffix=
    find_libraries=${TENON_TEST_MPI_PREFIX:+-Wl,-rpath,$TENON_TEST_MPI_PREFIX/lib}
    mpicc=${TENON_TEST_MPICC:-${bin}mpicc$suffix}
    mpifort=${TENON_TEST_MPIFORT:-${bin}mpifort$suffix}
    mpiexec=${TENON_TEST_MPIEXEC:-${bin}mpiexec$suffix}
    command -v "$mpicc" >/dev/null || skip "there is no $mpicc"
    command -v "$mpiexec" >/dev/null || skip "there is no $mpiexec"
    rm -rf "$work/$mpi/case" && mkdir -p "$work/$mpi/case" && cd "$work/$mpi/case" || return 1
    export TENON_MCA_usage_file="$PWD/usage"
    "$@"
}

compile() { $mpicc -std=c11 -D_GNU_SOURCE -O1 -g -Wall -Wextra -Wshadow -Werror -pthread "$@" $find_libraries -ldl; }

# build seeded|scenarios: makes ../NAME of the sources in that folder.
build() {
    [ ! -x "../$1" ] || return 0
    flags=${sanitizer_runtime:+$LDFLAGS}
    [ "$mpi" = openmpi ] || flags="$flags -rdynamic $here/mocks/mpich_polling.c"
    compile "$here/$1"/*.c $flags -o "../$1"
}

# Makes the jobs of this case run on the hosts h1 and h2, which have half of the ranks each.
two_hosts() {
    "$TENON_SOURCE_DIR/test/cluster/hosts.sh" true || skip 'network namespaces cannot be made'
    host_count=2
}
one_host() { host_count=1; }
one_host

# launch RANKS WORD...: starts a job. Its standard error is also left in the file `errors`.
launch() {
    ranks=$1
    shift
    rm -f usage said.*
    set -- -n "$ranks" "$@"
    if [ "$host_count" = 1 ]; then
        set -- "$mpiexec" "$@"
    else
        slots=h1:$(((ranks + 1) / 2)),h2:$((ranks / 2))
        # shellcheck disable=SC2016  # hosts.sh sets agent
        case $mpi in
        openmpi) start='OMPI_MCA_plm_rsh_agent=$agent PRTE_MCA_plm_ssh_agent=$agent exec "$0" --host "$@"' ;;
        mpich) start='exec "$0" -launcher ssh -launcher-exec "$agent" -iface eth0 -hosts "$@"' ;;
        esac
        set -- env OMPI_MCA_oob_tcp_if_include=eth0 PRTE_MCA_prte_if_include=eth0 OMPI_MCA_btl_tcp_if_include=eth0 \
            UCX_TLS=tcp,self UCX_NET_DEVICES=eth0 FI_TCP_IFACE=eth0 TENON_MCA_transport_if_include=eth0 \
            "$TENON_SOURCE_DIR/test/cluster/hosts.sh" sh -c "$start" "$mpiexec" "$slots" "$@"
    fi
    timeout -k 5 "${time_limit:-120}" "$@" </dev/null 2>errors
    job_status=$?
    cat errors >&2
    return $job_status
}

# with_tenon RANKS [OPTION...] PROGRAM [ARGUMENT...]
with_tenon() {
    ranks=$1
    shift
    if [ -n "$sanitizer_runtime" ]; then
        launch "$ranks" env LD_PRELOAD="$sanitizer_runtime" tenon mpi "$@"
    else
        launch "$ranks" tenon mpi "$@"
    fi
}
# The MPIs leak.
export ASAN_OPTIONS=detect_leaks=0 LSAN_OPTIONS=

# Makes Tenon take all the calls that it can, in the jobs of this case.
take_all() { export TENON_MCA_coll=^native TENON_MCA_barrier=^native TENON_MCA_mpi_team_calls=0; }

# calls CONDITION: the number of collective calls in those rows of the usage summary, summed over the ranks.
calls() {
    jq "[.operations[] | select(.framework == \"coll\" or .framework == \"barrier\" or .framework == \"runtime\") |
        select(.operation != \"task\") | select($1) | .calls] | add // 0" usage
}

# taken [OPERATION]: the number of calls that Tenon took.
taken() { calls ".component != \"native\" and (.operation | test(\"^${1:-.*}\$\"))"; }

# left_to_mpi [PATTERN]: the number of calls that the MPI took, for a reason that matches.
left_to_mpi() { jq "[.left_to_mpi[] | select(.reason | test(\"${1:-}\"; \"i\")) | .calls] | add // 0" usage; }

# holds EXPRESSION: like `test`, but says what was false.
holds() {
    test "$@" && return
    echo "false: $*"
    [ ! -f usage ] || cat usage
    return 1
}

# has_taken COUNT OPERATION...: at least that many calls of each.
has_taken() {
    least=$1
    shift
    for operation in "$@"; do
        holds "$(taken "$operation")" -ge "$least" || { echo "too few calls of $operation" && return 1; }
    done
}

has_taken_nothing() { [ ! -f usage ] || holds "$(taken)" = 0; }
has_printed_lines() { holds "$(grep -c '^tenon:' errors)" = "$1"; }
