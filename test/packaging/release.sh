#!/bin/sh
# What a release hands to packagers, as far as that needs no build: the version, the manual pages and completions,
# Debian's lists and Spack's recipes. contrib/release-check does the rest.
# shellcheck disable=SC2317  # the cases are called by name
set -u
# shellcheck source=test/packaging/cases.sh
. "$TENON_SOURCE_DIR/test/packaging/cases.sh"
packaging=$TENON_SOURCE_DIR/contrib/packaging
version=$(sed -n 's/^AC_INIT(\[Tenon\], \[\([^]]*\)\].*/\1/p' "$TENON_SOURCE_DIR/configure.ac")

# has_the_version WHAT VALUE
has_the_version() { [ "$2" = "${version:?}" ] || ! echo "$1 has the version '$2', and configure.ac has $version"; }

all_that_states_the_version_agrees() {
    has_the_version 'the command' "$(tenon --version | cut -d ' ' -f 2)" &&
        has_the_version 'a component' "$(tenon info | sed -n 's/^  shm \([^ ]*\).*/\1/p')" &&
        has_the_version pkg-config "$(pkg-config --modversion tenon)" &&
        has_the_version CHANGELOG.md "$(sed -n 's/^## \([0-9]\)/\1/p' "$TENON_SOURCE_DIR/CHANGELOG.md" | head -n 1)" &&
        has_the_version "Spack's recipe" "$(sed -n 's/^RELEASES = \["\([^"]*\)".*/\1/p' "$packaging"/spack_repo/*/packages/tenon/package.py)" ||
        return 1
    # In an example's output, or in the name of a tarball or a package.
    (cd "$TENON_SOURCE_DIR" && grep -oE '[Tt]enon[a-z0-9-]*[ _@-][0-9]+\.[0-9]+\.[0-9]+' README.md docs/*.md) >mentions
    ! grep -v "[ _@-]$version\$" mentions
}

# Programs that were linked to the first release look for these names.
the_libraries_keep_their_sonames() {
    for library in libtenon libtenon-shmem; do
        readelf -d "$libraries/$library.so" | grep -F "soname: [$library.so.0]" || return 1
    done
}

the_manual_page_has_every_command_and_option() {
    sed 's/\\-/-/g' "$(find "$prefix" -name tenon.1)" >page
    commands=$(tenon --help | sed -n 's/^  \([a-z]*\) .*/\1/p')
    [ -n "$commands" ] || return 1
    for command in $commands; do
        sed -n "1,/^.SH COMMANDS/p; /^.SS .*tenon ${command}[ \"]/,/^.S[SH] /p" page >part
        grep "^.SS .*tenon $command" part || return 1
        for option in $(tenon "$command" --help | sed -n 's/^  \(-[^ ]*\).*/\1/p' | grep -o -e '--[a-z-]*'); do
            grep -qe "$option" part || ! echo "$command lacks $option" || return 1
        done
    done
}

every_program_has_a_manual_page_that_typesets_cleanly() {
    for program in "$prefix"/bin/*; do
        find "$prefix" -path "*/man1/${program##*/}.1" | grep . || ! echo "$program has no manual page" || return 1
    done
    command -v groff >/dev/null || skip 'groff is not installed'
    cd "$(find "$prefix" -name man1)/.." && ! groff -man -ww -z -Tutf8 man?/* 2>&1 | grep .
}

the_compilers_page_has_every_option_of_theirs() {
    options=$(sed -n 's/^    \(-[^)]*\)) \(exec echo\|shows=\).*/\1/p' "$prefix/bin/tenon-oshcc" | tr -d '|')
    [ -n "$options" ] && sed 's/\\-/-/g' "$(find "$prefix" -name tenon-oshcc.1)" >page || return 1
    for option in $options; do grep -qe "$option" page || ! echo "the page lacks $option" || return 1; done
}

# completes EXPECTED PROGRAM WORD...
# shellcheck disable=SC2016  # Bash expands it
completes() {
    expected=$1 && shift
    offered=$(bash -c '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); $(complete -p "$1" | sed "s/.*-F //; s/ .*//")
        echo "${COMPREPLY[*]}"' "$(find "$prefix" -path "*/completions/$1")" "$@")
    [ "$offered" = "$expected" ] || ! echo "'$*' completes to '$offered', and not to '$expected'"
}

the_shell_completes_the_values_of_options_and_oshrun() {
    completes --version tenon --v && completes 'numa none' tenon run --bind-to n && completes 'none tool' tenon run --stdin '' &&
        completes tcp tenon info --transport t && completes 'alltoall alltoallv' tenon info --which allt &&
        completes --xml tenon run --keep-going --xm && completes --hostfile tenon-oshrun --hostf &&
        completes tree tenon-oshrun -np 2 --mca barrier tr
}

# With this build's prefix, laid out as Debian's would be. A file in no list would stop dh_missing.
every_installed_file_is_in_one_debian_package() {
    if [ "$libraries" != "$prefix/lib" ] || [ ! -d "$prefix/etc/tenon" ]; then skip 'this build has folders of its own'; fi
    mkdir -p root/usr && cp -R "$staged_prefix"/* root/usr && cd root || return 1
    mv usr/etc . && mv usr/lib triplet && mkdir usr/lib && mv triplet usr/lib
    # libtenon.a is not packaged, and a build without an MPI lacks some of what is.
    find etc usr ! -type d ! -name libtenon.a ! -name tenon-libdir.pc | sort >../installed
    # shellcheck disable=SC2046  # a list of patterns
    find $(grep -hv '^#' "$packaging"/debian/*.install "$packaging/debian/not-installed") ! -type d | sort >../packaged
    diff ../installed ../packaged
}

debian_builds_with_every_library_that_configure_asks_for() {
    grep -E '^TENON_(REQUIRE|WANT)\(' "$TENON_SOURCE_DIR/configure.ac" | cut -d , -f 3 | tr -d ' []' >needed && [ -s needed ] || return 1
    ! while read -r package; do grep -q "^ ${package}[ ,]" "$packaging/debian/control" || echo "control lacks $package"; done <needed | grep .
}

spacks_recipes_give_configure_its_options() {
    [ -n "${TENON_TEST_PYTHON:-}" ] || skip 'TENON_TEST_PYTHON is not set'
    "$TENON_TEST_PYTHON" -B -m pytest -q -p no:cacheprovider "$TENON_SOURCE_DIR/test/packaging/spack_test.py"
}

run_cases \
    all_that_states_the_version_agrees \
    the_libraries_keep_their_sonames \
    the_manual_page_has_every_command_and_option \
    every_program_has_a_manual_page_that_typesets_cleanly \
    the_compilers_page_has_every_option_of_theirs \
    the_shell_completes_the_values_of_options_and_oshrun \
    every_installed_file_is_in_one_debian_package \
    debian_builds_with_every_library_that_configure_asks_for \
    spacks_recipes_give_configure_its_options
