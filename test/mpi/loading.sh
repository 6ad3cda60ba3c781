#!/bin/sh
# How Tenon gets into an MPI program's processes, and what happens when it gets into only some of them.
# shellcheck disable=SC2154,SC2317,SC2016  # hosts.sh sets cluster and agent, cases are called by name, and inner shells expand
set -u
if [ $# = 0 ] && [ -n "$TENON_TEST_MPIS" ]; then
    # shellcheck disable=SC2046  # a list of names
    unset $(env | grep -oE '^(SLURM|PBS|LSB|PE)_[A-Z_]*')
    "$TENON_SOURCE_DIR/test/cluster/hosts.sh" "$TENON_SOURCE_DIR/test/mpi/loading.sh" with-hosts
    status=$?
    [ $status = 77 ] || exit $status
fi
# shellcheck source=test/packaging/cases.sh
. "$TENON_SOURCE_DIR/test/packaging/cases.sh"
sources=$TENON_SOURCE_DIR/test/mpi/loading
preload=$libraries/libtenon-mpi.so
alone=', so the job runs on the MPI alone\.$'

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 \
    OMPI_MCA_btl=^ofi,openib,uct OMPI_MCA_osc=^ucx OMPI_MCA_odls_base_sigkill_timeout=0 UCX_TLS=posix,self \
    OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo ASAN_OPTIONS=detect_leaks=0 \
    TENON_MCA_usage_summary=json TENON_MCA_usage_file="$work/usage"
if [ $# != 0 ]; then
    # Like ssh, it does not pass on what the module file sets.
    printf '#!/bin/sh\nunset %s\nexec "%s" "$@"\n' \
        'LD_PRELOAD TENON_MPI_ALL_RANKS OMPI_MCA_orte_fork_agent PRTE_MCA_odls_base_exec_agent' "$agent" >remote
    chmod +x remote
    export OMPI_MCA_plm_rsh_agent="$work/remote" OMPI_MCA_oob_tcp_if_include=eth0 OMPI_MCA_btl_tcp_if_include=eth0 \
        PRTE_MCA_plm_ssh_agent="$work/remote" PRTE_MCA_prte_if_include=eth0 FI_TCP_IFACE=eth0 \
        HYDRA_LAUNCHER=rsh HYDRA_LAUNCHER_EXEC="$work/remote" HYDRA_IFACE=eth0
fi

# shellcheck disable=SC2086  # flags are lists of words
compile() { "$@" -D_GNU_SOURCE $LDFLAGS; }

# use ABI: goes to the folder of that ABI's programs, and builds them the first time.
use() {
    abi=$1
    { command -v "mpicc.$abi" && command -v "mpirun.$abi"; } || skip "there is no mpicc.$abi or no mpirun.$abi"
    mkdir -p "$abi" && cd "$abi" || return 1
    set --
    [ "$abi" = openmpi ] || set -- -rdynamic "$sources/../mocks/mpich_polling.c" -ldl
    [ -f built ] || {
        compile "mpicc.$abi" -fPIC -c "$sources/app.c" && compile "mpicc.$abi" app.o "$@" -o app &&
            compile "mpicc.$abi" -shared -fPIC "$sources/tool.c" -o libtool.so &&
            compile "mpicc.$abi" -shared -fPIC -DBY_DLSYM "$sources/tool.c" -o libdlsym.so &&
            compile "mpicc.$abi" app.o -L. -ltool -Wl,-rpath,"$PWD" -o app_with_tool &&
            compile "mpicc.$abi" -shared app.o -L. -ltool -Wl,-rpath,"$PWD" -o app_with_tool.so &&
            compile "mpicc.$abi" "$sources/large_counts.c" -o large_counts && touch built
    }
}

needs_hosts() { [ -n "${agent:-}" ] || skip 'network namespaces cannot be made'; }

# Runs a command, and leaves its output in `out` and its errors in `said`.
record() {
    rm -f "$work/usage"
    timeout -k 5 120 "$@" >out 2>said </dev/null
    ended=$?
    echo "== $*: status $ended" && cat out said
    return "$ended"
}

launch() {
    [ "$abi" = mpich ] || set -- --oversubscribe --bind-to none "$@"
    record "mpirun.$abi" "$@"
}

launch_on_two_hosts() {
    export UCX_TLS=tcp,self UCX_NET_DEVICES=eth0
    if [ "$abi" = mpich ]; then launch -hosts h1,h2 "$@"; else launch --host h1,h2 "$@"; fi
}

says_once() { [ "$(grep -c '^tenon: ' said)" = 1 ] && grep -q "^tenon: .*$1" said; }
is_silent() { ! grep -q '^tenon: ' said; }
tenon_ran() { is_silent && grep -q left_to_mpi "$work/usage"; }
tenon_saw_the_scans() { tenon_ran && grep -qx 'sum 3' out && grep -q 'scan"[^}]*"calls":14[,}]' "$work/usage"; }
ran_alone() { grep -qx "sum $1" out && [ ! -e "$work/usage" ] && says_once "$2.*$alone"; }
both_saw_the_calls() { tenon_saw_the_scans && [ "$(grep -cx 'the tool saw 1 init and 7 scans' out)" = 2 ]; }

a_tool_before_or_after_tenon_sees_its_calls() {
    use "$1" && launch -n 2 env LD_PRELOAD="$PWD/$2" tenon mpi ./app && both_saw_the_calls &&
        launch -n 2 env LD_PRELOAD="$preload:$PWD/$2" ./app && both_saw_the_calls
}

a_tool_that_is_linked_in_sees_its_calls() { use "$1" && launch -n 2 tenon mpi ./app_with_tool && both_saw_the_calls; }

a_module_may_load_its_mpi_and_its_tool_late() {
    use "$1" && compile "$CC" "$sources/loader.c" -ldl -o loader &&
        launch -n 2 tenon mpi ./loader ./app_with_tool.so && both_saw_the_calls
}

ranks_may_enter_by_different_calls() {
    use "$1" && launch -n 1 tenon mpi ./app : -n 1 tenon mpi ./app pmpi && tenon_saw_the_scans
}

two_copies_of_the_library_start_tenon_once() {
    use "$1" && launch -n 2 env LD_PRELOAD="$TENON_TEST_LIBRARIES/libtenon-mpi.so:$preload" ./app && tenon_saw_the_scans
}

large_counts_work_whether_or_not_the_mpi_has_them() {
    use "$1" && launch -n 3 tenon mpi ./large_counts && tenon_ran
}

a_singleton_with_a_bare_preload_is_left_alone() {
    use "$1" && record env LD_PRELOAD="$preload" ./app && grep -qx 'sum 1' out && is_silent && [ ! -e "$work/usage" ]
}

a_partial_job_on_one_host_runs_on_the_mpi_alone() {
    use "$1" && launch -n 1 ./app : -n 2 tenon mpi ./app && ran_alone 6 'rank 0 was not started with'
}

a_bare_preload_on_two_hosts_runs_on_the_mpi_alone() {
    needs_hosts
    use "$1" && launch_on_two_hosts -n 2 env LD_PRELOAD="$preload" ./app && ran_alone 3 'may not have reached all ranks'
}

a_variable_that_mpirun_does_not_forward_vouches_for_nothing() {
    needs_hosts
    use openmpi && export LD_PRELOAD="$preload" TENON_MPI_ALL_RANKS=yes &&
        launch_on_two_hosts -n 2 ./app && ran_alone 3 'may not have reached all ranks'
}

# launch_partly ARGUMENT...: only rank 0 has Tenon.
launch_partly() {
    launch_on_two_hosts -n 2 sh -c '[ "${PMI_RANK:-$PMIX_RANK}" = 1 ] || set -- tenon mpi "$@"; exec "$@"' - ./app "$@"
}

a_partial_job_on_two_hosts_is_aborted() {
    needs_hosts
    use "$1" && export TENON_MPI_TIMEOUT=0.2 && ! launch_partly && [ "$ended" != 124 ] &&
        says_once 'not all ranks were started with `tenon mpi`: some have not answered within 0.2 s' &&
        unset TENON_MPI_TIMEOUT && ! launch_partly nonblocking && says_once 'some gave a wrong answer'
}

an_abort_waits_until_its_reason_is_read() {
    needs_hosts
    use "$1" && rm -f reading && export TENON_MPI_TIMEOUT=0.2 &&
        ! launch_on_two_hosts -n 1 "$TENON_SOURCE_DIR/test/mpi/slow_reader.sh" tenon mpi ./app : -n 1 ./app &&
        [ "$ended" != 124 ] && [ -e reading ]
}

# Copies the installation to that folder.
copy_prefix() { rm -rf "$1" && cp -R "$prefix" "$1" && modules=$1${libraries#"$prefix"}/tenon/mpi; }

a_binding_that_one_rank_cannot_load_leaves_all_on_the_mpi() {
    use "$1" && copy_prefix broken && : >"$modules/$abi/binding.so" &&
        launch -n 1 tenon mpi ./app : -n 2 broken/bin/tenon mpi ./app &&
        ran_alone 6 'rank 1 cannot load the MPI binding (.*binding.so: file too short)'
}

an_abi_that_was_not_built_is_named_once() {
    use "$1" && copy_prefix partial && rm -r "${modules:?}/$abi" && launch -n 2 partial/bin/tenon mpi ./app &&
        ran_alone 3 "built without support for .*--with-$abi"
}

a_prefix_may_have_a_space() {
    use "$1" && copy_prefix 'a b' && launch -n 2 'a b/bin/tenon' mpi ./app && tenon_saw_the_scans
}

# Sets what the module file sets, with the paths of the copy.
load_module() {
    command -v tclsh || skip 'there is no tclsh'
    configured=$(sed -n 's/^prefix=//p' "$TENON_TEST_LIBRARIES/pkgconfig/tenon.pc")
    {
        echo 'proc module-whatis args {}; proc conflict args {}'
        echo 'foreach name {setenv append-path} { proc $name {variable value} { puts "export $variable=\"$value\"" } }'
        sed "s|{$configured/|{$prefix/|" "$(find "$prefix" -path '*/tenon-mpi/*')"
    } >module.tcl && eval "$(tclsh module.tcl)"
}

the_module_file_reaches_all_hosts() {
    needs_hosts
    use "$1" && load_module && launch_on_two_hosts -n 2 ./app && tenon_saw_the_scans
}

spawned_children_run_without_tenon() {
    use openmpi && load_module && launch -n 2 ./app spawn && tenon_saw_the_scans && grep -qx 'children 3' out
}

a_serial_stand_in_for_an_mpi_keeps_its_calls() {
    compile "$CC" -shared -fPIC -DLIBRARY "$sources/serial.c" -o libserial.so &&
        compile "$CC" "$sources/serial.c" -L. -lserial -Wl,-rpath,"$PWD" -o serial &&
        compile "$CC" -shared -fPIC "$sources/serial.c" -L. -lserial -Wl,-rpath,"$PWD" -o serial.so &&
        compile "$CC" "$sources/loader.c" -ldl -o loader &&
        record tenon mpi ./serial && grep -qx 'barrier 42' out && is_silent &&
        record tenon mpi ./loader ./serial.so && grep -qx 'barrier 42' out && is_silent
}

a_program_with_address_sanitizer_starts() {
    echo 'int main(void) { return 0; }' | "$CC" -fsanitize=address -x c - -o sanitized || skip 'there is no ASan'
    record tenon mpi ./sanitized
}

the_library_needs_only_libc_and_a_binding_exports_one_function() {
    ! readelf -d "$preload" | grep NEEDED | grep -vE '\[(libc|libdl|ld-linux.*)\.so' || return 1
    for abi in $TENON_TEST_MPIS; do
        [ "$(nm -D --defined-only "$libraries/tenon/mpi/$abi/binding.so" | cut -d ' ' -f 3)" = tenon_mpi_start ] || return 1
    done
}

the_program_gets_its_arguments_and_gives_its_status() {
    record tenon mpi --mca barrier tree sh -c 'printf "[%s]" "$@"; exit 7' - --mca -np '' : -- --help
    [ "$ended" = 7 ] && [ "$(cat out)" = '[--mca][-np][][:][--][--help]' ] &&
        record tenon mpi --mca barrier tree tenon info --get barrier && grep -qx tree out
}

the_users_preload_stays_first_and_tenons_is_there_once() {
    record env LD_PRELOAD="$TENON_TEST_LIBRARIES/libtenon-mpi.so libm.so.6" tenon mpi tenon mpi printenv LD_PRELOAD &&
        [ "$(cat out)" = "libm.so.6:$preload" ]
}

# An MPI may bring another version of a library that the command needs too.
the_users_preload_stays_out_of_the_command() {
    echo 'int in_version_5;' | "$CC" -shared -fPIC -Wl,-soname,libpmix.so.2 -x c - -o libpmix.so.2 &&
        echo 'extern int in_version_5; int* used = &in_version_5;' |
        "$CC" -shared -fPIC -x c - -x none libpmix.so.2 -Wl,-rpath,"$PWD" -o newer.so &&
        record env LD_PRELOAD="$PWD/newer.so" tenon mpi env && grep -x "LD_PRELOAD=$PWD/newer.so:$preload" out &&
        ! grep TENON_HIDDEN_PRELOAD out && record env LD_PRELOAD="$PWD/newer.so" tenon ab --help
}

# fails_with STATUS PATTERN COMMAND...
fails_with() {
    expected=$1 pattern=$2
    shift 2
    ! record "$@" && [ "$ended" = "$expected" ] && says_once "$pattern"
}

the_command_says_why_it_cannot_run_a_program() {
    touch plain && echo '#!/no/such/shell' >script && chmod +x script &&
        fails_with 2 'A program to run' tenon mpi --mca barrier tree &&
        fails_with 127 "cannot run 'absent': no such program" tenon mpi absent &&
        fails_with 126 'it is not executable' tenon mpi ./plain &&
        fails_with 127 'its interpreter is missing' tenon mpi ./script &&
        copy_prefix a:b && fails_with 1 "because of the ':'" a:b/bin/tenon mpi true &&
        rm "$modules/../../libtenon-mpi.so" && fails_with 1 'built without any MPI' a:b/bin/tenon mpi true
}

a_static_program_runs_after_a_warning() {
    echo 'int main(void) { return 0; }' | "$CC" -static -x c - -o static || skip 'there is no static libc'
    record tenon mpi ./static && says_once 'statically linked'
}

a_tenon_without_any_mpi_says_so() { fails_with 1 'built without any MPI' tenon mpi true; }

[ -n "$TENON_TEST_MPIS" ] || run_cases a_tenon_without_any_mpi_says_so
set -- a_serial_stand_in_for_an_mpi_keeps_its_calls a_program_with_address_sanitizer_starts \
    the_library_needs_only_libc_and_a_binding_exports_one_function the_program_gets_its_arguments_and_gives_its_status \
    the_users_preload_stays_first_and_tenons_is_there_once the_command_says_why_it_cannot_run_a_program \
    a_static_program_runs_after_a_warning the_users_preload_stays_out_of_the_command
for abi in $TENON_TEST_MPIS; do
    set -- "$@" "a_tool_before_or_after_tenon_sees_its_calls $abi libtool.so" \
        "a_tool_before_or_after_tenon_sees_its_calls $abi libdlsym.so"
    for case in a_tool_that_is_linked_in_sees_its_calls a_module_may_load_its_mpi_and_its_tool_late \
        ranks_may_enter_by_different_calls large_counts_work_whether_or_not_the_mpi_has_them \
        a_singleton_with_a_bare_preload_is_left_alone a_partial_job_on_one_host_runs_on_the_mpi_alone \
        a_bare_preload_on_two_hosts_runs_on_the_mpi_alone a_partial_job_on_two_hosts_is_aborted \
        an_abort_waits_until_its_reason_is_read a_binding_that_one_rank_cannot_load_leaves_all_on_the_mpi \
        the_module_file_reaches_all_hosts; do
        set -- "$@" "$case $abi"
    done
    [ "$abi" != openmpi ] ||
        set -- "$@" a_variable_that_mpirun_does_not_forward_vouches_for_nothing spawned_children_run_without_tenon
done
run_cases "$@" "two_copies_of_the_library_start_tenon_once $abi" "an_abi_that_was_not_built_is_named_once $abi" \
    "a_prefix_may_have_a_space $abi"
