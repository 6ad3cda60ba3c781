#!/bin/sh
# What configure says of dependencies, and what `make install` hands to programmers and vendors.
# shellcheck disable=SC2317  # the cases are called by name
set -u
# shellcheck source=test/packaging/cases.sh
. "$TENON_SOURCE_DIR/test/packaging/cases.sh"

exports_of() { nm -DC --defined-only "$1" | cut -d ' ' -f 3- | grep -v '^TENON_0$'; }

the_library_is_versioned_and_exports_only_its_api() {
    readelf -d "$TENON_TEST_LIBRARIES/libtenon.so" | grep 'SONAME.*libtenon\.so\.[0-9]' &&
        exports_of "$TENON_TEST_LIBRARIES/libtenon.so" >exports && grep -q 'tenon::Collectives::barrier()' exports &&
        ! grep -Ev '^([a-z ]+ for )?tenon::(detail::|[A-Z]|build_|cpu_target)' exports
}

a_component_exports_one_function_and_needs_nothing_of_tenons() {
    for module in "$TENON_TEST_LIBRARIES"/tenon/tenon_*.so; do
        [ "$(exports_of "$module")" = tenon_component_entry ] || return 1
        if nm -DC --undefined-only "$module" | grep tenon || readelf -d "$module" | grep -E 'NEEDED.*(tenon|fabric|ucp)'; then return 1; fi
    done
}

the_plugin_headers_are_c11_and_every_header_stands_alone() {
    include=$(pkg-config --cflags-only-I tenon-mca | sed 's/^-I//; s/ *$//')
    for header in "$include"/tenon/mca/*.h; do
        $CC -std=c11 -Wall -Wextra -Wpedantic -Werror -I"$include" -fsyntax-only -include "$header" -x c /dev/null || return 1
    done
    for header in "$include"/tenon/*.hpp "$include"/tenon/mca/*.hpp; do
        [ "${header##*/}" != mpi.hpp ] || continue
        $CXX -std=c++20 -Wall -Wextra -Werror -I"$include" -fsyntax-only -include "$header" -x c++ /dev/null || return 1
    done
}

# shellcheck disable=SC2046,SC2086  # flags are lists of words
the_readmes_program_builds_through_pkg_config_and_runs() {
    blocks_in cpp README.md >program.cpp &&
        $CXX -std=c++20 $CXXFLAGS program.cpp $(pkg-config --cflags --libs tenon) $LDFLAGS -o program &&
        LD_LIBRARY_PATH=$TENON_TEST_LIBRARIES timeout 60 "$TENON_TEST_COMMAND" run -n 3 ./program | grep '3 ranks, 3 greetings' &&
        pkg-config --variable=componentdir tenon-mca | grep '/tenon$'
}

programs_build_through_cmake_from_a_prefix_that_has_moved() {
    command -v cmake >/dev/null || skip 'cmake is not installed'
    LD_LIBRARY_PATH=$libraries sh "$TENON_SOURCE_DIR/test/packaging/users/use.sh" "$prefix"
}

the_comparison_with_peers_prints_a_figure_for_each_row() {
    echo '#include <mpi.h>' | mpicxx.mpich -E -x c++ - >/dev/null || skip 'there is no mpicxx.mpich'
    LD_LIBRARY_PATH=$libraries UCX_TLS=sm,self "$(find "$prefix" -name compare)" --rounds 1 --sizes 1000 mpich mpicxx.mpich mpirun.mpich >table &&
        [ "$(grep -cE '^[a-z_0-9B]+( +[0-9.]+){3}$' table)" = 10 ]
}

# The launchers only print figures: 30, 10, 50 and 20 in turn for Tenon, and 100 for the peer.
# shellcheck disable=SC2016  # their shells expand it
the_comparison_with_peers_gives_medians() {
    printf '%s\n' 30 10 50 20 >figures
    echo 'echo "row barrier $(head -n 1 figures)"; sed -i 1d figures' >own.sh
    echo 'echo row barrier 100' >peer.sh
    CXX=true "$(find "$prefix" -name compare)" --rounds 4 --launcher 'sh own.sh' peer true 'sh peer.sh' >table &&
        grep -E '^barrier +25\.0 +100\.0 +4\.00$' table
}

# In a copy, since configure refuses a source tree that has been configured in place.
configure() {
    mkdir -p source/include/tenon source/contrib build
    (cd "$TENON_SOURCE_DIR" && cp -R configure Makefile.in "$work/source" && cp -R contrib/build-aux contrib/packaging "$work/source/contrib")
    cp -R "$TENON_SOURCE_DIR/components" source
    chmod -R u+w source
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

# vendor_object FRAMEWORK NAME [CODE]: makes NAME/tenon_FRAMEWORK_NAME.o, from a scaffold in C with CODE at its end.
vendor_object() {
    rm -rf "$2" && tenon scaffold "$1" "$2" "$2" && echo "${3:-}" >>"$2/$2.c" && make -C "$2" static CFLAGS=-O0
}

# Without hwloc, configure stops soon after it has read the list.
configure_static() {
    items=$1 && shift
    configure --with-hwloc=no --with-static-components="$items" "$@"
    cat said
}
is_refused() { configure_static "$1" | grep "error: --with-static-components: .*$2"; }

configure_expands_the_list_of_static_components() {
    vendor_object pacer acme &&
        configure_static rcache,coll_ring,../acme/tenon_pacer_acme.o,rcache_none |
        grep "into the library: coll_ring rcache_interval rcache_none $work/acme/tenon_pacer_acme.o\$"
}

configure_names_the_fault_of_a_static_component() {
    vendor_object pacer needy 'int card_open(void); int use_card(void) { return card_open(); }' &&
        cp needy/tenon_pacer_needy.o tenon_pacer_fifo.o && echo text >tenon_pacer_text.o &&
        is_refused col "'col' is unknown.* barrier coll pacer" &&
        is_refused coll_rign "no component 'coll_rign'.* coll_ring" &&
        is_refused "$work/tenon_coll_lost.o" 'there is no file' &&
        is_refused "$work/needy/needy.c" 'not named tenon_FRAMEWORK_NAME.o' &&
        is_refused "$work/tenon_pacer_fifo.o" "the name of one of Tenon's" &&
        is_refused "$work/tenon_pacer_text.o" 'no object that defines tenon_component_entry' &&
        is_refused "$work/needy/tenon_pacer_needy.o" 'does not link.*STATIC_COMPONENT_LIBS' && grep card_open said
}

# It links what a static build would, from this build's objects. Both vendors define the same symbol. The program lies
# in the prefix, so that it finds the installed modules, which its own must hide.
# shellcheck disable=SC2046,SC2086  # flags are lists of words
a_program_with_all_components_built_in_opens_no_module() {
    built_in="sh $TENON_SOURCE_DIR/contrib/make/built-in"
    mkdir objects && cp "$TENON_TEST_DIR"/../built_in/tenon_*.o objects || return 1
    for name in one two; do
        vendor_object barrier $name 'int same_name = 1;' &&
            CXX=$TENON_TEST_PARTIAL_LINK NM=nm OBJCOPY=objcopy $built_in object objects/tenon_barrier_$name.o $name/*.o || return 1
    done
    $built_in table $(basename -s .o objects/*.o) | $CC $(pkg-config --cflags tenon-mca) -c -x c - -o table.o &&
        $CXX -pthread "$TENON_TEST_DIR/../contrib/examples/wordcount/wordcount.o" table.o objects/*.o "$TENON_TEST_DIR/../libtenon.a" \
            $TENON_TEST_LIBRARY_LIBS $LDFLAGS -o "$libraries/wordcount" || return 1
    echo a b a >words
    count() {
        timeout 60 tenon run -n 2 "$@" env LD_DEBUG=files LD_DEBUG_OUTPUT=loaded TENON_MCA_barrier=two TENON_MCA_mca_explain=true \
            "$libraries/wordcount" words >said 2>&1
        cat said && grep ' 2 a$' said && grep 'barrier for the world team: two' said
    }
    count && grep -l libltdl loaded.* && ! grep -E '/(tenon|link)_[a-z_]*\.so' loaded.* || return 1
    [ ! -f objects/tenon_transport_ofi.o ] || { count --mca transport ofi && grep -l "$libraries/tenon/link_ofi.so" loaded.*; }
}

run_cases \
    the_library_is_versioned_and_exports_only_its_api \
    a_component_exports_one_function_and_needs_nothing_of_tenons \
    the_plugin_headers_are_c11_and_every_header_stands_alone \
    the_readmes_program_builds_through_pkg_config_and_runs \
    programs_build_through_cmake_from_a_prefix_that_has_moved \
    the_comparison_with_peers_prints_a_figure_for_each_row \
    the_comparison_with_peers_gives_medians \
    a_missing_dependency_stops_configure_with_the_name_of_its_package \
    a_dependency_is_found_in_lib_and_in_lib64 \
    configure_expands_the_list_of_static_components \
    configure_names_the_fault_of_a_static_component \
    a_program_with_all_components_built_in_opens_no_module
