# shellcheck shell=sh disable=SC2034  # the scripts that read this file exit with the status
# For scripts that run the API's tests: job RANKS FILTER [OPTION...]
export LD_LIBRARY_PATH="$TENON_TEST_LIBRARIES" HOME=/nonexistent
status=0
program=job_tests

job() {
    ranks=$1
    filter=$2
    shift 2
    echo "== $ranks ranks: $*"
    timeout 300 "$TENON_TEST_COMMAND" run -n "$ranks" --mca mca_strict true \
        --mca mca_component_path "$TENON_TEST_DIR/modules/good" "$@" \
        "$TENON_TEST_DIR/$program" --gtest_color=no --gtest_filter="$filter" || {
        echo "[  FAILED  ] the job ended with status $?"
        status=1
        return 1
    }
}

skip() { echo "[  SKIPPED ] $1 (0 ms)"; }

has_transport() {
    [ -f "$TENON_TEST_LIBRARIES/tenon/tenon_transport_$1.so" ] && return
    skip "the transport $1 is not built"
    return 1
}
