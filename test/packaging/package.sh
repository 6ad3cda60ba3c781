#!/bin/sh
# What configure says of dependencies, and what `make install` hands to programmers and vendors.
# shellcheck disable=SC2317  # the cases are called by name
set -u
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit 1
stage=$TENON_TEST_DIR/stage

staged_pkg_config() {
    PKG_CONFIG_PATH="$TENON_TEST_LIBRARIES/pkgconfig" PKG_CONFIG_SYSROOT_DIR="$stage" \
        PKG_CONFIG_ALLOW_SYSTEM_CFLAGS=1 PKG_CONFIG_ALLOW_SYSTEM_LIBS=1 pkg-config "$@"
}

# shellcheck disable=SC2016  # the backquotes are Markdown's
example_in() { sed -n '/^```cpp$/,/^```$/{/^```/!p;}' "$TENON_SOURCE_DIR/$1"; }

exports_of() { nm -DC --defined-only "$1" | cut -d ' ' -f 3- | grep -v '^TENON_0$'; }

the_library_is_versioned_and_exports_only_its_api() {
    readelf -d "$TENON_TEST_LIBRARIES/libtenon.so" | grep 'SONAME.*libtenon\.so\.[0-9]' &&
        exports_of "$TENON_TEST_LIBRARIES/libtenon.so" >exports && grep -q 'tenon::Collectives::barrier()' exports &&
        ! grep -Ev '^([a-z ]+ for )?tenon::(detail::|[A-Z])' exports
}

a_component_exports_one_function_and_needs_nothing_of_tenons() {
    for module in "$TENON_TEST_LIBRARIES"/tenon/tenon_*.so; do
        [ "$(exports_of "$module")" = tenon_component_entry ] || return 1
        if nm -DC --undefined-only "$module" | grep tenon || readelf -d "$module" | grep -E 'NEEDED.*(tenon|fabric|ucp)'; then return 1; fi
    done
}

the_plugin_headers_are_c11_and_every_header_stands_alone() {
    include=$(staged_pkg_config --cflags-only-I tenon-mca | sed 's/^-I//; s/ *$//')
    for header in "$include"/tenon/mca/*.h; do
        $CC -std=c11 -Wall -Wextra -Wpedantic -Werror -I"$include" -fsyntax-only -include "$header" -x c /dev/null || return 1
    done
    for header in "$include"/tenon/*.hpp "$include"/tenon/mca/*.hpp; do
        $CXX -std=c++20 -Wall -Wextra -Werror -I"$include" -fsyntax-only -include "$header" -x c++ /dev/null || return 1
    done
}

# shellcheck disable=SC2046,SC2086  # flags are lists of words
the_readmes_program_builds_through_pkg_config_and_runs() {
    example_in README.md >program.cpp &&
        $CXX -std=c++20 $CXXFLAGS program.cpp $(staged_pkg_config --cflags --libs tenon) $LDFLAGS -o program &&
        LD_LIBRARY_PATH=$TENON_TEST_LIBRARIES timeout 60 "$TENON_TEST_COMMAND" run -n 3 ./program | grep '3 ranks, 3 greetings' &&
        staged_pkg_config --variable=componentdir tenon-mca | grep '/tenon$'
}

# shellcheck disable=SC2046
the_manuals_component_builds_from_the_headers_alone_and_is_used() {
    example_in docs/components.md >everyone.cpp &&
        $CXX -std=c++20 -shared -fPIC $(staged_pkg_config --cflags tenon-mca) everyone.cpp -o tenon_barrier_everyone.so &&
        timeout 60 "$TENON_TEST_COMMAND" bench --mca mca_component_path . --mca barrier everyone barrier | grep 'barrier everyone'
}

# In a copy, since configure refuses a source tree that has been configured in place.
configure() {
    mkdir -p source/include/tenon source/contrib build
    (cd "$TENON_SOURCE_DIR" && cp -R configure Makefile.in "$work/source" && cp -R contrib/build-aux contrib/packaging "$work/source/contrib")
    touch source/include/tenon/tenon.hpp
    (cd build && ../source/configure -C --disable-dependency-tracking "$@") >said 2>&1
}

a_missing_dependency_stops_configure_with_the_name_of_its_package() {
    ! configure --with-hwloc="$work/nowhere" && grep 'error: hwloc was not found.*libhwloc-dev' said
}

a_dependency_is_found_in_lib_and_in_lib64() {
    for folder in lib lib64; do
        mkdir -p "$folder-prefix/include" "$folder-prefix/$folder"
        echo 'extern "C" int lt_dlinit();' >"$folder-prefix/include/ltdl.h"
        echo 'int lt_dlinit(void) { return 0; }' | $CC -shared -fPIC -x c - -o "$folder-prefix/$folder/libltdl.so"
        configure --with-ltdl="$work/$folder-prefix" --with-hwloc=no
        grep 'checking for ltdl... yes' said && grep -e "-L$work/$folder-prefix/$folder " build/config.log || return 1
    done
}

status=0
for case in \
    the_library_is_versioned_and_exports_only_its_api \
    a_component_exports_one_function_and_needs_nothing_of_tenons \
    the_plugin_headers_are_c11_and_every_header_stands_alone \
    the_readmes_program_builds_through_pkg_config_and_runs \
    the_manuals_component_builds_from_the_headers_alone_and_is_used \
    a_missing_dependency_stops_configure_with_the_name_of_its_package \
    a_dependency_is_found_in_lib_and_in_lib64; do
    if "$case" >log 2>&1; then
        echo "[       OK ] $case"
    else
        cat log
        echo "[  FAILED  ] $case"
        status=1
    fi
done
exit $status
