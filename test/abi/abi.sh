#!/bin/sh
# What is released stays: the layout of the plugin ABI, and the library's symbols and types.
# `TENON_RECORD_ABI=1 make check TESTS=test/abi/abi.sh` records what a release has added.
# shellcheck disable=SC2317  # the cases are called by name
set -u
# shellcheck source=test/packaging/cases.sh
. "$TENON_SOURCE_DIR/test/packaging/cases.sh"
here=$TENON_SOURCE_DIR/test/abi
include=$(pkg-config --variable=includedir tenon)

has_the_first_layout() { $CC -std=c11 -Wall -Wextra -Wpedantic -Werror -I"$1" -fsyntax-only "$here/layout.c"; }

todays_headers_have_the_layout_of_the_first() { has_the_first_layout "$here/1.0" && has_the_first_layout "$include"; }

a_member_that_has_moved_is_noticed() {
    cp -R "$include" moved && sed -i 's/^    int32_t nodes;/    int32_t racks;\n&/' moved/tenon/mca/team.h && ! has_the_first_layout moved
}

require_abidiff() {
    command -v abidiff >/dev/null || skip 'abidiff (abigail-tools) is not installed'
    [ "$(uname -m)" = x86_64 ] || skip 'the baseline is for x86-64'
    $CXX --version | grep -q 'Free Software' || skip 'the baseline is for g++'
}

# keeps BASELINE LIBRARY: it may add to the baseline.
keeps() {
    abidw --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed --drop-undefined-syms --type-id-style hash \
        --suppressions "$here/private.suppr" "$2" >today.xml || return 1
    [ -z "${TENON_RECORD_ABI:-}" ] || [ "${3:-}" = planted ] || cp today.xml "$here/$1"
    abidiff --no-added-syms "$here/$1" today.xml
}

the_library_keeps_its_symbols() {
    require_abidiff
    strip -o libtenon.so "$libraries/libtenon.so" && keeps symbols.xml libtenon.so
}

# The library has no types in its debugging information, so they come from a probe.
probe() { (cd "$here" && $CXX -std=c++20 -g -femit-class-debug-always -shared -fPIC -I"$1" types.cpp -o "$work/types.so"); }

the_types_that_programs_share_with_it_keep_their_layout() { require_abidiff && probe "$include" && keeps types.xml types.so; }

a_type_that_has_grown_is_noticed() {
    require_abidiff
    cp -R "$include" grown && sed -i 's/^    int rank_ = 0;/    long extra_ = 0;\n&/' grown/tenon/collectives.hpp &&
        probe "$work/grown" && ! keeps types.xml types.so planted >said && grep extra_ said
}

run_cases todays_headers_have_the_layout_of_the_first a_member_that_has_moved_is_noticed the_library_keeps_its_symbols \
    the_types_that_programs_share_with_it_keep_their_layout a_type_that_has_grown_is_noticed
