#!/bin/sh
# Measures `tenon check` by mutation. FRAMEWORK.cpp is a correct component with switchable bugs, and FRAMEWORK.tsv has a
# line for each: its name, the case that finds it, words from the clause that it breaks, and any options for the check.
#
# By default a share of the bugs is tried, each only with its own case. The commit seeds the choice, unless
# TENON_TEST_SEED does. With TENON_TEST_MUTANTS=all, every bug is tried. TENON_TEST_FILTER is a pattern for "FRAMEWORK BUG".
# shellcheck disable=SC2317  # the cases are called by name
set -u
# shellcheck source=test/packaging/cases.sh
. "$TENON_SOURCE_DIR/test/packaging/cases.sh"

lists=$TENON_SOURCE_DIR/test/mutants
share=3
[ "${TENON_TEST_MUTANTS:-}" != all ] || share=1
seed=${TENON_TEST_SEED:-$(git -C "$TENON_SOURCE_DIR" rev-parse --short HEAD 2>/dev/null || echo 0)}
echo "TENON_TEST_SEED=$seed"
export TENON_MCA_mca_component_path="$TENON_TEST_DIR/mutants"

passes_without_a_bug() { timeout 300 tenon check "$1" mutant --quick; }

is_found() {
    IFS=$(printf '\t') read -r _ case clause options <<END
$(grep "^$2$(printf '\t')" "$lists/$1.tsv")
END
    # shellcheck disable=SC2086  # a list of words
    TENON_MUTANT=$2 timeout 300 tenon check "$1" mutant "$case" --fail-fast --json $options >report.json
    status=$?
    cat report.json
    [ "$status" = 1 ] && jq -e --arg clause "$clause" \
        'first(.cases[] | select(.status == "failed")) | .repeat != "" and (.clause + .detail | contains($clause))' report.json
}

for list in "$lists"/*.tsv; do
    framework=$(basename "$list" .tsv)
    echo "passes_without_a_bug $framework"
    sed -n 's/^\([a-z0-9_]*\)\t.*/\1/p' "$list" | while read -r bug; do
        draw=$(echo "$seed $framework $bug" | cksum)
        [ $((${draw%% *} % share)) != 0 ] || echo "is_found $framework $bug"
    done
done | grep -E "${TENON_TEST_FILTER:-.}" >chosen
set --
while read -r line; do set -- "$@" "$line"; done <chosen
run_cases "$@"
