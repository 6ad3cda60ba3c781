#!/bin/sh
# The examples in the manual compile. Each case supplies what its page's example takes for granted.
# shellcheck disable=SC2317  # the cases are called by name
set -u
# shellcheck source=test/packaging/cases.sh
. "$TENON_SOURCE_DIR/test/packaging/cases.sh"

# compiles PARAMETERS [FLAG...]: the input does, as the body of a function. Its includes go to the top.
# shellcheck disable=SC2046  # flags are lists of words
compiles() {
    cat >body
    [ -s body ] || return 1
    {
        printf '#include <%s>\n' tenon/tenon.hpp numeric
        grep '^#include' body
        cat before 2>/dev/null
        echo "void example($1) {"
        grep -v '^#include' body
        echo '}'
    } >example.cpp
    rm -f before
    shift
    $CXX -std=c++20 -fsyntax-only $(pkg-config --cflags tenon) "$@" example.cpp
}

failures() { blocks_in cpp docs/failures.md | compiles 'tenon::Team& world, void step(tenon::Team&), void save_checkpoint()'; }

# shellcheck disable=SC2046
openshmem() {
    pkg-config --exists mpich || skip 'MPICH is not installed'
    blocks_in cpp docs/openshmem.md | compiles 'MPI_Comm row_comm, double own' $(pkg-config --cflags mpich)
}

pacer() {
    blocks_in cpp docs/pacer.md | compiles 'tenon::Team& world, std::vector<float>* gradient, tenon::Future<void>* sums, int layer'
}

programming() {
    blocks_in cpp docs/programming.md |
        compiles 'tenon::Symmetric<double>& matrix, std::size_t rows, std::size_t columns, int peer, std::vector<double> values'
}

staging() {
    blocks_in cpp docs/staging.md |
        compiles 'tenon::Team& world, std::string text, void compile(const tenon::BuildInputs&, const std::filesystem::path&)'
}

# The first example is a whole function.
tasks() {
    blocks_in cpp docs/tasks.md | sed '/^}/q' >before
    blocks_in cpp docs/tasks.md | sed '1,/^}/d' | compiles 'tenon::Team& team, std::map<std::string, int> table, int owner'
}

# The vendor's guide is followed in vendor.sh.
pages=$(cd "$TENON_SOURCE_DIR/docs" && grep -l '^```cpp$' ./*.md | sed 's|^\./||; s/\.md$//' | grep -vx components)
# shellcheck disable=SC2086  # a list of names
run_cases $pages
