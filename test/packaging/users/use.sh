#!/bin/sh
# use.sh PREFIX: builds the programs beside it in the current folder, through pkg-config and through CMake, and runs them.
# shellcheck disable=SC2046,SC2086  # flags are lists of words
set -eu
here=$(dirname "$0")
PKG_CONFIG_PATH=$(dirname "$(find "$1" -name tenon.pc)")
export PKG_CONFIG_PATH
${CXX:-c++} -std=c++20 "$here/count.cpp" $(pkg-config --cflags --libs tenon) ${LDFLAGS:-} -o count
${CC:-cc} "$here/ring.c" $(pkg-config --cflags --libs tenon-shmem) ${LDFLAGS:-} -o ring
cmake -S "$here" -B by-cmake -DCMAKE_PREFIX_PATH="$1"
cmake --build by-cmake
for program in ./count ./ring by-cmake/count by-cmake/ring; do
    [ "$(timeout 60 "$1/bin/tenon" run -n 3 $program)" = 3 ]
done
