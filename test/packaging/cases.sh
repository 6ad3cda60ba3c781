# shellcheck shell=sh
# For scripts whose cases work as a user does: in a scratch folder, with a copy of the installed prefix and nothing else.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit 1

prefix=$work/prefix
staged_prefix=$(dirname "$(dirname "$TENON_TEST_COMMAND")")
libraries=$prefix${TENON_TEST_LIBRARIES#"$staged_prefix"}
cp -R "$staged_prefix" "$prefix"
sed -i "s|^prefix=.*|prefix=$prefix|" "$libraries"/pkgconfig/*.pc
export PATH="$prefix/bin:$PATH" PKG_CONFIG_PATH="$libraries/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}" HOME="$work"
unset MAKEFLAGS MAKELEVEL

# blocks_in LANGUAGE FILE: the code blocks of a page of the manual.
blocks_in() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p;}" "$TENON_SOURCE_DIR/$2"; }

# A case that calls it ends as skipped.
skip() {
    echo "$*" >"$work/skipped"
    exit 0
}

# Each argument is a function, with its own arguments. The script ends here.
run_cases() {
    status=0
    for case in "$@"; do
        rm -f skipped
        # shellcheck disable=SC2086  # a list of words
        if ! ($case) >log 2>&1; then
            cat log
            echo "[  FAILED  ] $case (0 ms)"
            status=1
        elif [ -f skipped ]; then
            echo "[  SKIPPED ] $case: $(cat skipped) (0 ms)"
        else
            echo "[       OK ] $case"
        fi
    done
    exit $status
}
