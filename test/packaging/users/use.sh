#!/bin/sh
# use.sh PREFIX: builds a C++ and an OpenSHMEM program in the current folder, through pkg-config and through CMake, and runs them.
# shellcheck disable=SC2046,SC2086  # flags are lists of words
set -eu
here=$(dirname "$0")
# shellcheck source=test/packaging/users/expect.sh
. "$here/expect.sh"
PKG_CONFIG_PATH=$(dirname "$(find "$1"/lib* -maxdepth 3 -name tenon.pc)")
export PKG_CONFIG_PATH
${CXX:-c++} -std=c++20 "$here/count.cpp" $(pkg-config --cflags --libs tenon) ${LDFLAGS:-} -o count
${CC:-cc} "$here/ring.c" $(pkg-config --cflags --libs tenon-shmem) ${LDFLAGS:-} -o ring
cmake -S "$here" -B by-cmake -DCMAKE_PREFIX_PATH="$1"
cmake --build by-cmake
for program in ./count ./ring by-cmake/count by-cmake/ring; do
    expect '^3$' "$1/bin/tenon" run -n 3 $program
done
