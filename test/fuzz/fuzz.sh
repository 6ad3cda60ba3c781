#!/bin/sh
# fuzz.sh FOLDER SECONDS TARGET...: builds Tenon in that folder with Clang, libFuzzer, ASan and UBSan, and runs each
# target (parameters, rules, messages or tcp) for that long. Its corpus, and any input that fails, stay in the folder.
set -eu
source=$(cd "$(dirname "$0")/../.." && pwd)
mkdir -p "$1"
cd "$1"
seconds=$2
shift 2

flags='-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS'
[ -f Makefile ] || "$source/configure" -q CC="${CC:-clang}" CXX="${CXX:-clang++}" CFLAGS="$flags" CXXFLAGS="$flags"
make -s -j "$(nproc)" test/fuzzer test/staged
for target; do
    mkdir -p "corpus-$target"
    FUZZ_TARGET=$target FUZZ_CORPUS=corpus-$target test/fuzzer -max_total_time="$seconds" -max_len=2048 -timeout=20 \
        -close_fd_mask=2 "corpus-$target"
done
