#!/bin/sh
# The part `static` of contrib/release-check. It runs in a scratch folder that has `source` and `users`.
#
# It installs twice into one prefix. The first Tenon has a few components built in, and scaffolds a vendor's. The second
# has all of them, and the vendor's. Without precompiled headers, the second build only links.
# shellcheck disable=SC2046  # flags are lists of words
set -eu
prefix=$PWD/prefix
export PATH="$prefix/bin:$PATH" PKG_CONFIG_PATH="$prefix/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"

fail() { echo "release-check: $*" >&2 && exit 1; }

# shellcheck source=test/packaging/users/expect.sh
. users/expect.sh

install_with() (
    mkdir -p build && cd build
    ../source/configure -q --prefix="$prefix" --libdir="$prefix/lib" --disable-precompiled-headers --enable-static \
        --with-static-components="$1"
    make -s "-j$(nproc)" install >make.log || fail 'the build has failed'
)

# count_words PROGRAM BARRIER: the quickstart's job. `opened` gets the modules that the launcher and the ranks have loaded.
count_words() {
    rm -f loaded.*
    expect "barrier for the world team: $2" env LD_DEBUG=files LD_DEBUG_OUTPUT="$PWD/loaded" \
        tenon run -n 4 --mca barrier "$2" --mca mca_explain true --mca mca_strict true "$1" --top 5 texts/*
    grep -E '^ +[0-9]+ [^ ]+$' said >counts
    [ "$(grep -l libltdl loaded.* | wc -l)" -ge 5 ] || fail 'the dynamic loader has not logged the launcher and each rank'
    grep -ohE '/(tenon|link)_[a-z0-9_]+\.so' loaded.* | sort -u >opened
}

# place_of FRAMEWORK NAME: the line of `tenon info` that says where the component is.
place_of() { tenon info | sed -n "/^$1 /,/^\$/p" | grep -A 1 "^  $2 " | sed -n '2s/^ *//p'; }

autoreconf --install source >autoreconf.log 2>&1 || { cat autoreconf.log && exit 1; }
mkdir texts && cp source/LICENSE source/README.md source/docs/*.md texts
cp -R source/contrib/examples/wordcount wordcount-source

echo '-- some components built in'
install_with barrier,coll_ring
count_words "$prefix/libexec/tenon/examples/wordcount" central
cp counts expected
grep -q tenon_transport_shm opened || fail 'the log does not show the modules that a job opens'
! grep -E 'tenon_(barrier|coll_ring)' opened || fail 'a module of a built-in component was opened'
tenon scaffold barrier acme acme --cxx >/dev/null
make -s -C acme tenon_barrier_acme.so static

echo "-- all components built in, and a vendor's"
install_with all,../acme/tenon_barrier_acme.o
rm -rf source build
# shellcheck disable=SC2086  # flags are lists of words
${CXX:-c++} -std=c++20 ${CXXFLAGS:--O2} wordcount-source/wordcount.cpp $(pkg-config --static --cflags --libs tenon) -o wordcount
! readelf -d wordcount | grep 'NEEDED.*libtenon' || fail 'pkg-config --static has linked the shared library'

# The first installation's modules are still there, and must stay closed.
for program in ./wordcount "$prefix/libexec/tenon/examples/wordcount"; do
    for barrier in dissemination central acme; do
        count_words "$program" $barrier
        [ ! -s opened ] || fail "$program has opened $(xargs <opened)"
        cmp counts expected
    done
done
rm "$prefix"/lib/tenon/tenon_*.so

echo '-- the commands, and modules on the path'
place_of barrier acme | grep '^built into: ' || fail 'tenon info does not show that acme is built in'
expect 'barrier acme passes' tenon check --quick barrier acme
expect 'staged [0-9]+ files' tenon run -n 2 tenon stage texts staged
(
    export TENON_MCA_mca_component_path="$PWD/acme"
    count_words ./wordcount acme
    [ "$(cat opened)" = /tenon_barrier_acme.so ] || fail 'the module on the path has not replaced the built-in one'
    expect 'hides: tenon_barrier_acme built into' tenon info
)

echo "-- users' programs"
# Like `tenon mpi` and Python, it has little room for the library's thread_local variables.
printf '#include <dlfcn.h>\nint main(int count, char** words) { return !dlopen(words[count - 1], RTLD_NOW); }\n' |
    ${CC:-cc} -x c - -ldl -o loader
./loader "$prefix/lib/libtenon.so" || fail 'dlopen does not load the library'
sh users/use.sh "$prefix" >use.log || { cat use.log && exit 1; }
readelf -d count | grep -q 'NEEDED.*libtenon' || fail 'pkg-config has linked the archive without --static'
! readelf -d by-cmake/count_static | grep 'NEEDED.*libtenon' || fail 'Tenon::tenon_static is the shared library'
expect '^3$' tenon run -n 3 by-cmake/count_static
sh users/mpi.sh "$prefix"
