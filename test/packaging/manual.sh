#!/bin/sh
# The examples in the manual compile, and its reference is whole. A page's case supplies what its example takes for granted.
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

# compiles_after_function PARAMETERS: as `compiles`, for input that starts with a whole function.
compiles_after_function() {
    cat >examples
    sed '/^}/q' examples >before
    sed '1,/^}/d' examples | compiles "$1"
}

failures() { blocks_in cpp docs/failures.md | compiles 'tenon::Team& world, void step(tenon::Team&), void save_checkpoint()'; }

# shellcheck disable=SC2046
openshmem() {
    pkg-config --exists mpich || skip 'MPICH is not installed'
    blocks_in cpp docs/openshmem.md | compiles 'MPI_Comm row_comm, double own' $(pkg-config --cflags mpich)
}

from_mpi() {
    blocks_in cpp docs/from-mpi.md | compiles 'tenon::Team& team, int left, int right, std::span<double> in, std::span<double> out'
}

pacer() {
    blocks_in cpp docs/pacer.md | compiles 'tenon::Team& world, std::vector<float>* gradient, tenon::Future<void>* sums, int layer'
}

# The API reference's example shares this run of the compiler.
programming() {
    { blocks_in cpp docs/programming.md && blocks_in cpp docs/api.md; } |
        compiles_after_function 'tenon::Team& world, tenon::Symmetric<double>& matrix, std::size_t rows,
            std::size_t columns, int peer, std::vector<double> values'
}

staging() {
    blocks_in cpp docs/staging.md |
        compiles 'tenon::Team& world, std::string text, void compile(const tenon::BuildInputs&, const std::filesystem::path&)'
}

tasks() {
    blocks_in cpp docs/tasks.md |
        compiles_after_function 'tenon::Runtime& runtime, tenon::Team& team, std::map<std::string, int> table, int owner'
}

# public_types HEADER...: what they define at the top of a namespace other than detail and base. Functions go first,
# since the brace that ends one looks like the end of a namespace.
public_types() {
    sed -E '/^[a-z].*\) \{$/,/^\}$/d' "$@" | sed -En '/^namespace (tenon::)?(detail|base) \{/,/^\}( +\/\/ namespace.*)?$/d
        s/^(class|struct|enum class) (TENON_API |\[\[nodiscard\]\] )?([A-Z][A-Za-z0-9]*)\b[^;]*(\{.*|[^;])$/\3/p' | sort -u
}

# the_reference_has HEADER...: each type begins some code in the first column of a table.
the_reference_has() {
    public_types "$@" >types && [ -s types ] || return 1
    grep '^|' "$TENON_SOURCE_DIR/docs/api.md" | cut -d '|' -f 2 >names
    ! while read -r type; do grep -q "\`$type\\b" names || echo "docs/api.md lacks $type"; done <types | grep .
}

the_reference_has_every_public_type() { the_reference_has "$TENON_SOURCE_DIR"/include/tenon/*.hpp; }

a_type_that_the_reference_lacks_is_noticed() {
    sed 's/^class TENON_API Layout {/struct Plain {};\n&/; s/^template <class T>$/class TENON_API Late : public Error {\n};\n&/' \
        "$TENON_SOURCE_DIR/include/tenon/layout.hpp" "$TENON_SOURCE_DIR/include/tenon/symmetric.hpp" >planted.hpp
    ! the_reference_has planted.hpp >said && [ "$(cut -d ' ' -f 3 said | xargs)" = 'Late Plain' ]
}

# The vendor's guide is followed in vendor.sh, and the tutorial in tutorial.sh. The case `programming` compiles api.md.
pages=$(cd "$TENON_SOURCE_DIR/docs" && grep -l '^```cpp$' ./*.md | sed 's|^\./||; s/\.md$//; s/-/_/g' | grep -vx -e api -e components -e tutorial)
# shellcheck disable=SC2086  # a list of names
run_cases $pages the_reference_has_every_public_type a_type_that_the_reference_lacks_is_noticed
