#!/bin/sh
# What a vendor does, with an installed Tenon and nothing of its source tree.
# shellcheck disable=SC2317  # the cases are called by name
set -u
# shellcheck source=test/packaging/cases.sh
. "$TENON_SOURCE_DIR/test/packaging/cases.sh"

strict='-O2 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror'

# The module is in that folder.
is_listed_passes_and_runs_a_job() {
    framework=$1 name=$2
    export TENON_MCA_mca_component_path="$work/$3" TENON_MCA_mca_strict=true
    shift 3
    tenon info | grep -A 3 "^  $name " | grep "parameters: .*${framework}_${name}_priority" &&
        timeout 300 tenon check --quick "$framework" "$name" "$@" &&
        timeout 60 tenon bench --mca "$framework" "$name" barrier allreduce_8B task_tree | grep "$framework $name"
}

a_scaffold_builds_and_works() {
    folder=$1$2
    tenon scaffold "$1" acme "$folder" ${2:+"$2"} && make -C "$folder" CFLAGS="$strict" CXXFLAGS="$strict" &&
        is_listed_passes_and_runs_a_job "$1" acme "$folder" -n 3 --simulated-ranks 17
}
a_c_scaffold_works() { a_scaffold_builds_and_works "$1" ''; }
a_cxx_scaffold_works() { a_scaffold_builds_and_works "$1" --cxx; }

a_wrapper_works() {
    folder=wrapper_$1${2:-}
    tenon scaffold --wrapper "$1" acme "$folder" ${2:+"$2"} && make -C "$folder" CFLAGS="$strict" CXXFLAGS="$strict" &&
        is_listed_passes_and_runs_a_job "$1" acme "$folder" -n 2 --simulated-ranks 5
}

a_scaffolds_tarball_builds_and_passes_its_check() {
    tenon scaffold pacer acme shipped && make -C shipped dist && tar xf shipped/tenon-pacer-acme-0.1.tar.gz &&
        grep 'pacer component' tenon-pacer-acme-0.1/README.md && grep acme tenon-pacer-acme-0.1/LICENSE &&
        make -C tenon-pacer-acme-0.1 check static CHECKFLAGS=--quick | grep 'pacer acme passes' &&
        nm tenon-pacer-acme-0.1/tenon_pacer_acme.o | grep 'T tenon_component_entry'
}

the_sample_counts_and_delays_calls() {
    the_sample_works coll tally &&
        timeout 60 tenon bench --samples 3 --mca coll tally --mca coll_tally_delay 2ms allreduce_8B 2>said && cat said &&
        awk '/coll_tally: allreduce:/ { found = 1; is_delayed = $(NF - 1) >= 1000 * $4 } END { exit !(found && is_delayed) }' said
}

the_sample_works() {
    [ "$2" != tbb ] || pkg-config --exists tbb || skip 'oneTBB (libtbb-dev) is not installed'
    cp -R "$TENON_SOURCE_DIR/contrib/components/$2" . && chmod -R u+w "$2" && make -C "$2" clean &&
        make -C "$2" CFLAGS="$strict" CXXFLAGS="$strict" &&
        is_listed_passes_and_runs_a_job "$1" "$2" "$2"
}

the_guides_commands_select_a_checked_component() {
    blocks_in cpp docs/components.md | csplit -sz - '/^#include <tenon/' '{*}' && mv xx00 everyone.cpp && mv xx01 pair.cpp &&
        blocks_in sh docs/components.md >guide.sh &&
        timeout 600 sh -eux guide.sh >said && cat said &&
        grep 'barrier acme passes' said && grep 'barrier acme, coll' said && grep 'barrier everyone passes' said &&
        grep 'coll pair passes' said && grep 'coll pair,' said &&
        tenon info | grep "file: $libraries/tenon/tenon_barrier_acme.so"
}

the_guides_cmake_recipe_installs_a_component() {
    command -v cmake >/dev/null || skip 'cmake is not installed'
    installed=$libraries/tenon/tenon_barrier_acme.so
    rm -f "$installed"
    tenon scaffold barrier acme recipe && blocks_in cmake docs/components.md >recipe/CMakeLists.txt &&
        cmake -S recipe -B recipe/build -DCMAKE_PREFIX_PATH="$prefix" && cmake --build recipe/build && cmake --install recipe/build &&
        tenon info | grep "file: $installed"
}

set --
for framework in barrier coll pacer rcache scheduler transport; do
    set -- "$@" "a_c_scaffold_works $framework" "a_cxx_scaffold_works $framework" "a_wrapper_works $framework" \
        "a_wrapper_works $framework --cxx"
done
run_cases "$@" 'the_sample_works barrier tournament' 'the_sample_works scheduler tbb' the_guides_commands_select_a_checked_component \
    the_sample_counts_and_delays_calls a_scaffolds_tarball_builds_and_passes_its_check the_guides_cmake_recipe_installs_a_component
