#!/bin/sh
# Compiles and links OpenSHMEM programs with Tenon. TENON_@variable@ names the compiler.
set -eu
here=$(dirname "$(readlink -f "$0")")
include=$(realpath -m "$here/@includedir@")
libraries=$(realpath -m "$here/@libdir@")
compiler=${TENON_@variable@:-${OSHMEM_@variable@:-${SHMEM_@variable@:-@compiler@}}}
if [ -n "${TENON_IN_WRAPPER:-}" ]; then
    echo "${0##*/}: its compiler, '$compiler', is a wrapper too. Set TENON_@variable@ to the compiler itself" >&2
    exit 2
fi
export TENON_IN_WRAPPER=1

shows=false links=true has_input=false
for word; do
    shift
    case $word in
    -showme:compile | --showme:compile) exec echo "-I$include/tenon/shmem -I$include -pthread" ;;
    -showme:link | --showme:link) exec echo "-L$libraries -Wl,-rpath,$libraries -ltenon-shmem -ltenon -pthread" ;;
    -showme:incdirs | --showme:incdirs) exec echo "$include/tenon/shmem $include" ;;
    -showme:libdirs | --showme:libdirs) exec echo "$libraries" ;;
    -showme:libs | --showme:libs) exec echo tenon-shmem tenon ;;
    -showme:command | --showme:command) exec echo "$compiler" ;;
    -showme:version | --showme:version) exec echo "${0##*/}: Tenon @version@, OpenSHMEM 1.5" ;;
    -compile-info | -compile_info) shows=true links=false && continue ;;
    -show | -showme | --showme | -link-info | -link_info) shows=true && continue ;;
    -c | -S | -E | -M | -MM | -fsyntax-only) links=false ;;
    - | [!-]* | -l*) has_input=true ;;
    esac
    set -- "$@" "$word"
done

# Open MPI keeps a shmem.h beside its mpi.h, so Tenon's must come before a program's own -I.
set -- "-I$include/tenon/shmem" "$@" "-I$include" -pthread

# With no input, as in `oshcc -v`, the libraries would make the compiler link.
if $links && { $has_input || $shows; }; then
    set -- "$@" "-L$libraries" "-Wl,-rpath,$libraries" -ltenon-shmem -ltenon
fi
if $shows; then
    printf '%s\n' "$compiler $*"
    exit
fi
# shellcheck disable=SC2086  # it may be several words, such as `ccache gcc`
exec $compiler "$@"
