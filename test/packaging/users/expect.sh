# shellcheck shell=sh
# expect PATTERN COMMAND...: ends the script unless the command succeeds, and prints a line that matches.
expect() {
    pattern=$1 && shift
    timeout 600 "$@" >said 2>&1 && grep -E "$pattern" said && return
    cat said
    echo "'$*' has failed, or has not printed '$pattern'" >&2
    exit 1
}
