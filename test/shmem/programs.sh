#!/bin/sh
# OpenSHMEM and MPI programs, built and started as their users would.
# shellcheck disable=SC2317,SC2086,SC2046  # the cases are called by name, and flags are lists of words
set -u
# shellcheck source=test/packaging/cases.sh
. "$TENON_SOURCE_DIR/test/packaging/cases.sh"
here=$TENON_SOURCE_DIR/test/shmem
strict='-O2 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror'
PATH=$(dirname "$(find "$prefix" -name oshcc)"):$PATH
export TENON_CC="$CC" TENON_CXX="$CXX" LD_LIBRARY_PATH="$libraries"

two() { timeout 60 oshrun --oversubscribe -np 2 "$@"; }

a_strict_c11_program_builds_in_steps_and_needs_no_finalize() {
    oshcc -std=c11 $strict -c "$here/acts.c" && oshcc acts.o $LDFLAGS -o acts && [ "$(two ./acts generic)" = '1 4 4' ] &&
        [ "$(two --mca transport_shm_inline false ./acts again)" = '1 4 4' ] && [ "$(./acts generic)" = '0.5 2 4' ] &&
        [ "$(two ./acts closed)" = '1 4 4' ] && ./acts generic >&- &&
        $CC -no-pie -fno-pie "$here/acts.c" $(pkg-config --cflags --libs tenon-shmem) $LDFLAGS -o fixed && [ "$(two ./fixed again)" = '1 4 4' ]
}

no_folder_of_a_program_hides_the_header() {
    mkdir -p other && echo '#error another implementation' >other/shmem.h &&
        echo '#include <shmem.h>' | oshcc -Iother -fsyntax-only -x c -
}

every_header_stands_alone_in_old_c_and_in_cxx() {
    for header in shmem.h shmemx.h pshmem.h mpp/shmem.h; do
        echo "#include <$header>" >one.c
        oshcc -std=c99 $strict -Dg=9.81 -Duint=unsigned -fsyntax-only one.c && oshc++ -std=c++11 $strict -fsyntax-only -x c++ one.c || return 1
    done
}

# Every word in the headers becomes a macro, except the languages' own and those that the standard reserves.
no_macro_of_a_program_breaks_a_header_or_is_lost() {
    keywords='char|class|const|const_cast|default|do|double|else|extern|float|for|if|inline|int|long|namespace|return|short'
    keywords="$keywords|reinterpret_cast|signed|sizeof|static|struct|template|this|typedef|unsigned|void|volatile|while"
    printf '#include <%s>\n' shmemx.h pshmem.h >all.c
    macros=$(cat "$prefix"/include/tenon/shmem/*.h "$prefix"/include/tenon/detail/shmem/*.h "$prefix/include/tenon/mca/copy.h" |
        grep -oE '\b[A-Za-z]\w*' | sort -u | grep -viE '^(p?shmem|tenon|mpi_|u?int.*_t$|size_t|ptrdiff_t|null$|num_contexts)' |
        grep -vxE 'p?(start_pes|sh(malloc|free|realloc|memalign))|p_(my_pe|num_pes)|defined|and|or|not|xor' |
        grep -vxE "$keywords" | sed 's/.*/-D&=64/')
    echo '#if size != 64
        #error a macro is lost
        #endif' >>all.c
    oshcc -O2 $macros -fsyntax-only all.c && oshc++ -O2 $macros -fsyntax-only -x c++ all.c
}

a_crash_after_a_failed_allocation_mentions_it() {
    for act in unchecked unchecked-put; do
        ! SHMEM_SYMMETRIC_SIZE=10 two ./acts $act 2>said && grep 'had returned NULL.*SHMEM_SYMMETRIC_SIZE is 10' said || return 1
    done
    SHMEM_SYMMETRIC_SIZE=10 two ./acts limit 2>said && ! grep . said
}

a_clean_program_is_clean_under_address_sanitizer() {
    echo 'int main(void) { return 0; }' | "$CC" -fsanitize=address -x c - -o sanitized || skip 'there is no ASan'
    oshcc -fsanitize=address "$here/acts.c" $LDFLAGS -o sanitized && LSAN_OPTIONS=intercept_tls_get_addr=0 two ./sanitized generic
}

a_clean_program_is_clean_under_valgrind() {
    command -v valgrind >/dev/null || skip 'valgrind is not installed'
    for transport in shm tcp; do
        oshrun --oversubscribe --timeout 120 --mca transport $transport -np 1 valgrind -q --leak-check=full --error-exitcode=9 ./acts generic \
            : -np 1 ./acts generic >said && [ "$(cat said)" = '1 4 4' ] || return 1
    done
}

cxx_for_open_mpi_compiles_and_different_programs_share_no_variables() {
    echo '#include <shmem.h>
        #include <complex>
        void f(volatile long* v, std::complex<float>* c) { shmem_set_lock(v); shmem_long_wait(v, 0); shmem_complexf_sum_to_all(c, c, 1, 0, 0, 1, c, 0); }' |
        oshc++ $strict -fsyntax-only -x c++ - || return 1
    # shellcheck disable=SC2016  # the rank's shell expands it
    ! two sh -c '[ $PMIX_RANK = 0 ] && exec ./acts generic || exec ./fixed generic' 2>said && grep 'the PEs run different programs' said
}

every_routine_is_a_symbol_with_a_profiling_name() {
    echo '#include <shmem.h>' | oshcc -std=c99 -E -x c - | grep -oE '\b(shmem_[a-z0-9_]+|shmalloc|start_pes) ?\(' | tr -d ' (' | sort -u >declared
    nm -D --defined-only "$libraries/libtenon-shmem.so" >symbols
    [ "$(wc -l <declared)" -gt 1500 ] && ! sed -n 's/.* W //p' symbols | sort | comm -13 - declared | grep . &&
        ! sed -n 's/.* T p//p' symbols | sort | comm -13 - declared | grep .
}

a_profiler_sees_the_calls_that_are_otherwise_inline() {
    oshcc $strict -c "$here/profiler.c" && oshcc acts.o profiler.o $LDFLAGS -o profiled &&
        [ "$(two ./profiled again | sort | xargs)" = '1 4 4 1 calls 1 calls 2 calls 2 calls' ]
}

# ends ACT MESSAGE: expects `acts ACT` on two PEs to exit with 1 and to print MESSAGE.
ends() {
    two ./acts "$1" >said 2>&1
    [ $? = 1 ] && grep -E "$2" said
}

bad_input_ends_the_job_with_the_routine_and_the_argument() {
    ends early 'shmem_long_p: it is called before shmem_init' && ends late 'shmem_barrier_all: .*after shmem_finalize' &&
        ends stack 'rank 1 .*shmem_long_p: dest \(0x.*\) is not symmetric' && ends pe 'shmem_long_atomic_add: pe is 2, and the PEs are 0 to 1' &&
        ends negative 'shmem_getmem: pe is -1' && ends long 'shmem_long_get: source .* is symmetric for 8 bytes' &&
        ends null 'shmem_long_put: source is a null pointer' && ends cmp 'shmem_long_wait_until: cmp is 77' &&
        ends stride 'shmem_long_iput: dst is 0' && ends set 'shmem_barrier: PE 1 is not in the active set' &&
        ends lock 'shmem_clear_lock: this PE does not hold' && ends sync 'shmem_barrier: pSync is not filled' &&
        ends root 'shmem_broadcastmem: PE_root is 5' || return 1
    two ./acts killed 2>said
    [ $? = 9 ] && grep 'rank 1 exited with status 9' said
}

# refuses PROGRAM KIND ROUTINE MESSAGE, on one PE
refuses() {
    timeout 60 "./$1" "$2" "$3" >said 2>&1
    [ $? = 1 ] && grep -E "shmem_[a-z_]*$3: $4" said
}

a_destroyed_team_or_context_never_stands_for_a_newer_one() {
    for routine in sum_reduce team_sync team_my_pe team_ptr get_config translate_pe split_2d create_ctx team_destroy; do
        refuses acts team $routine '[a-z_]*team has been destroyed' || return 1
    done
    for routine in long_p atomic_inc ctx_fence ctx_quiet pe_quiet get_team ctx_destroy; do
        refuses acts ctx $routine 'ctx has been destroyed' || return 1
    done
    refuses acts team long_p 'ctx has been destroyed' && refuses acts finalize long_p 'ctx has been destroyed' &&
        refuses acts finalize sum_reduce 'team has been destroyed'
}

a_misaligned_word_is_refused_with_and_without_optimisation() {
    for routine in add fetch_add inc fetch_inc swap fetch wait_until test_any put_signal signal_fetch signal_wait_until set_lock test_lock; do
        refuses acts misaligned $routine '.* is not aligned to its [48] bytes' || return 1
    done
    refuses fixed misaligned add 'dest .* is not aligned to its 8 bytes'
}

min_and_max_keep_a_nan_in_a_program_with_fast_math() {
    echo '#include <tenon/tenon.hpp>
        #include <bit>
        #include <cstdlib>
        template <class T>
        bool gives(tenon::Team& team, const char* first, const char* second, auto operation, std::uint64_t bits) {
            const auto own = static_cast<T>(std::strtod(team.rank() == 0 ? first : second, nullptr));
            return std::bit_cast<std::uint64_t>(static_cast<double>(team.allreduce(own, operation))) == bits;
        }
        template <class... T>
        bool is_right(tenon::Team& team) {
            const std::uint64_t nan = 0x7ff8ULL << 48;
            return ((gives<T>(team, "nan", "1", tenon::min, nan) && gives<T>(team, "1", "nan", tenon::min, nan) &&
                     gives<T>(team, "nan", "1", tenon::max, nan) && gives<T>(team, "1", "nan", tenon::max, nan) &&
                     gives<T>(team, "0", "-0", tenon::min, 1ULL << 63) && gives<T>(team, "-0", "0", tenon::max, 0)) && ...);
        }
        int main() {
            tenon::Runtime runtime;
            return !is_right<float, double, long double>(runtime.world());
        }' | $CXX -std=c++20 -O2 -ffast-math -x c++ - $(pkg-config --cflags --libs tenon) $LDFLAGS -o fast_math && two ./fast_math
}

# The program closes the descriptor of the file that holds its global variables, so Tenon moves them a second time.
a_write_to_a_variable_that_moves_is_kept_or_ends_the_job() {
    echo '#include <pthread.h>
        #include <shmem.h>
        #include <unistd.h>
        static volatile long count;
        static _Atomic int stops;
        char ballast[1 << 25] = {1};
        static void* count_up(void* unused) {
            long own = 0;
            for (; !stops; ++own) ++count;
            return own == count ? unused : ballast;
        }
        int main(void) {
            pthread_t thread;
            void* is_wrong;
            for (int descriptor = 3; descriptor < 1024; ++descriptor) close(descriptor);
            pthread_create(&thread, 0, count_up, 0);
            shmem_init();
            stops = 1;
            pthread_join(thread, &is_wrong);
            return is_wrong ? 2 : 0;
        }' | $CC -x c - -pthread $(pkg-config --cflags --libs tenon-shmem) $LDFLAGS -o counter || return 1
    timeout 60 ./counter 2>said || grep 'shmem_init: another thread has written a global' said
}

the_standards_variables_are_obeyed() {
    [ "$(./acts limit)" = '1 1 1' ] && [ "$(SMA_SYMMETRIC_SIZE=1 SHMEM_SYMMETRIC_SIZE=1.5kB ./acts limit)" = '1 0 1' ] &&
        SMA_SYMMETRIC_SIZE=1535 SHMEM_DEBUG=1 ./acts limit >said 2>&1 && grep '^1 0 0' said && grep 'SHMEM_SYMMETRIC_SIZE is 1535' said &&
        [ "$(SHMEM_VERSION='' SHMEM_INFO=1 two ./acts none | grep -cE 'OpenSHMEM 1.5|^SHMEM_DEBUG')" = 2 ] || return 1
    for size in '' -1 lots 1x nan 1e30; do
        SHMEM_SYMMETRIC_SIZE=$size ends none "SHMEM_SYMMETRIC_SIZE='$size' is not a size" || return 1
    done
}

a_global_exit_ends_all_pes_quietly_with_any_status() {
    for wanted in 0 3; do
        two ./acts $wanted exit >said 2>&1
        [ $? = $wanted ] && [ "$(sort said | xargs)" = "$(printf 'PE 0 was here\nPE 1 was here\nfarewell\n' | sort | xargs)" ] || return 1
    done
    two --mca transport_shm_inline false ./acts busy
    [ $? = 7 ]
}

# shellcheck disable=SC2016  # the rank's shell expands it
the_wrappers_take_the_flags_of_others() {
    oshcc --showme:compile | grep "$prefix/include/tenon/shmem" && oshc++ -show x.cpp | grep 'x.cpp .*-ltenon-shmem' &&
        ! oshcc -show -c x.c | grep -e -ltenon && oshcc -v &&
        [ "$(tenon-oshrun -n 1 --allow-run-as-root -genv A 'b c' -x D=e --bind-to=none -wdir / sh -c 'echo "$A$D$PWD"' -np)" = 'b ce/' ] &&
        tenon-oshrun --help | grep -e -genv &&
        ! oshrun -np 2 --rankfile x true 2>said && grep 'is not supported' said && ! oshrun -np 2>said && grep 'needs N' said
}

# build_with_mpi openmpi|mpich SOURCE PROGRAM
build_with_mpi() {
    echo '#include <mpi.h>' | "mpicxx.$1" -E -x c++ - >/dev/null || skip "there is no mpicxx.$1"
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 UCX_TLS=sm,self
    "mpicxx.$1" -std=c++20 -DOMPI_SKIP_MPICXX "$here/$2" $(pkg-config --cflags --libs tenon-shmem) $LDFLAGS -o "$3"
}

# a_program_mixes_mpi_and_tenon openmpi|mpich
a_program_mixes_mpi_and_tenon() {
    build_with_mpi "$1" with_mpi.cpp mixed || return 1
    if [ "$1" = openmpi ]; then
        echo 'int main() { MPI_Init(0, 0); shmem_init(); shmem_finalize(); MPI_Finalize(); }' |
            mpicc.openmpi -include mpi.h -include shmem.h -x c - $(pkg-config --cflags --libs tenon-shmem) $LDFLAGS -o hybrid &&
            timeout 60 mpirun.openmpi -n 2 ./hybrid && ! two ./hybrid 2>said && grep "that library's launcher" said || return 1
    fi
    for transport in shm ofi; do
        [ -f "$libraries/tenon/tenon_transport_$transport.so" ] || continue
        for first in mpi tenon; do
            [ "$(TENON_MCA_transport=$transport timeout 60 "mpirun.$1" -n 3 ./mixed $first | xargs)" = 'right right right' ] || return 1
        done
    done
}

# a_wait_keeps_the_messages_of_mpi_moving openmpi|mpich: without single copies, a large message needs its sender's help.
a_wait_keeps_the_messages_of_mpi_moving() {
    build_with_mpi "$1" mpi_progress.cpp progress || return 1
    export OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_smsc=^cma,xpmem,knem UCX_TLS=posix,self
    all_are_right() {
        timeout 60 "mpirun.$mpi" -n 2 ./progress "$@" >said && cat said && ! grep wrong said &&
            [ "$(grep -c right said)" = $((2 * ($# - 1))) ]
    }
    mpi=$1
    all_are_right single allreduce future ready memory shutdown shmem && all_are_right funneled allreduce never &&
        all_are_right serialized allreduce thread spinner memory never && all_are_right multiple memory thread &&
        { [ "$mpi" != openmpi ] || all_are_right single shmem_init; }
}

run_cases a_strict_c11_program_builds_in_steps_and_needs_no_finalize every_header_stands_alone_in_old_c_and_in_cxx \
    no_folder_of_a_program_hides_the_header no_macro_of_a_program_breaks_a_header_or_is_lost \
    a_crash_after_a_failed_allocation_mentions_it a_clean_program_is_clean_under_address_sanitizer \
    a_clean_program_is_clean_under_valgrind \
    cxx_for_open_mpi_compiles_and_different_programs_share_no_variables \
    every_routine_is_a_symbol_with_a_profiling_name a_profiler_sees_the_calls_that_are_otherwise_inline \
    bad_input_ends_the_job_with_the_routine_and_the_argument the_standards_variables_are_obeyed \
    a_destroyed_team_or_context_never_stands_for_a_newer_one a_misaligned_word_is_refused_with_and_without_optimisation \
    min_and_max_keep_a_nan_in_a_program_with_fast_math a_write_to_a_variable_that_moves_is_kept_or_ends_the_job \
    a_global_exit_ends_all_pes_quietly_with_any_status the_wrappers_take_the_flags_of_others \
    'a_program_mixes_mpi_and_tenon openmpi' 'a_program_mixes_mpi_and_tenon mpich' \
    'a_wait_keeps_the_messages_of_mpi_moving openmpi' 'a_wait_keeps_the_messages_of_mpi_moving mpich'
