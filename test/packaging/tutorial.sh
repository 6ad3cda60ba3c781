#!/bin/sh
# Follows docs/tutorial.md, on hosts in network namespaces: its programs are saved, its commands run, and they must print
# what the page shows.
# shellcheck disable=SC2154,SC2317  # hosts.sh sets agent, and the case is called by name
set -u

if [ $# = 0 ]; then
    # shellcheck disable=SC2046  # a list of names
    unset $(env | grep -oE '^(SLURM|PBS|LSB|PE)_[A-Z_]*')
    if command -v mpirun.openmpi >/dev/null && ls "$TENON_TEST_LIBRARIES"/tenon/link_*.so >/dev/null 2>&1; then
        "$TENON_SOURCE_DIR/test/cluster/hosts.sh" "$0" on-h1
        status=$?
        [ $status = 77 ] || exit $status
    fi
    echo '[  SKIPPED ] the tutorial needs mpirun.openmpi, a network transport and network namespaces (0 ms)'
    exit 77
fi

# shellcheck source=test/packaging/cases.sh
. "$TENON_SOURCE_DIR/test/packaging/cases.sh"
export OMPI_MCA_plm_rsh_agent="$agent" OMPI_MCA_oob_tcp_if_include=eth0
export PRTE_MCA_plm_ssh_agent="$agent" PRTE_MCA_prte_if_include=eth0

# Each program begins with a comment that names its file.
the_tutorials_commands_print_what_it_shows() {
    blocks_in cpp docs/tutorial.md | awk '/^\/\/ [a-z]+\.cpp$/ { file = $2 } { print >file }' &&
        blocks_in sh docs/tutorial.md | sed "s|^prefix=.*|prefix=$prefix|; s|\$prefix/lib/|$libraries/|" >commands &&
        blocks_in text docs/tutorial.md >expected && [ -s expected ] &&
        timeout 300 sh -eux commands >said && diff expected said
}

run_cases the_tutorials_commands_print_what_it_shows
