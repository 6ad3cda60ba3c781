# TENON_WANT_MPI(ABI, PREFIX, TITLE, PKG-CONFIG-MODULE, CONDITION)
# ----------------------------------------------------------------
# Looks for an mpi.h whose macros meet CONDITION. Sets PREFIX_INCLUDEDIR and the conditional HAVE_PREFIX, and adds ABI
# to MPI_ABIS. It stops only after --with-ABI. No library is needed, since the binding uses the program's.
AC_DEFUN([TENON_WANT_MPI], [
    AC_REQUIRE([_TENON_MPI_FUNCTIONS])
    AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1=MPICC|DIR], [the mpicc or the prefix of $3, for `tenon mpi'])])
    AC_MSG_CHECKING([for the mpi.h of $3])
    AS_CASE([$with_$1],
        [no], [tenon_folders=],
        ["" | yes], [tenon_folders=`tenon_folders_of mpicc.$1 -show; tenon_folders_of mpicc -show
                                    tenon_folders_of "$PKG_CONFIG" --cflags $4; echo /usr/include`],
        [tenon_folders=`tenon_folders_of "$with_$1" -show; tenon_folders_of "$with_$1/bin/mpicc" -show
                        echo "$with_$1/include"`])
    $2_INCLUDEDIR=
    for tenon_folder in $tenon_folders; do
        test -f "$tenon_folder/mpi.h" || continue
        tenon_folder=`cd "$tenon_folder" && pwd`
        tenon_saved_CPPFLAGS=$CPPFLAGS
        CPPFLAGS="$CPPFLAGS -idirafter $tenon_folder -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX"
        AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include "$tenon_folder/mpi.h"
#if !($5) || MPI_VERSION < 3 || defined MPI_ABI_VERSION || __SIZEOF_POINTER__ != 8
#error
#endif]])], [$2_INCLUDEDIR=$tenon_folder])
        CPPFLAGS=$tenon_saved_CPPFLAGS
        test -z "$$2_INCLUDEDIR" || break
    done
    AC_MSG_RESULT([${$2_INCLUDEDIR:-no}])
    AS_IF([test -n "$$2_INCLUDEDIR"], [MPI_ABIS="${MPI_ABIS:+$MPI_ABIS }$1"],
          [test "${with_$1:-no}" != no],
          [AC_MSG_ERROR([--with-$1=$with_$1 leads to no usable mpi.h of $3. Give its mpicc or its prefix. On Debian it is the package lib$1-dev.])])
    AC_SUBST([$2_INCLUDEDIR])
    AC_SUBST([MPI_ABIS])
    AM_CONDITIONAL([HAVE_$2], [test -n "$$2_INCLUDEDIR"])
])

AC_DEFUN([_TENON_MPI_FUNCTIONS], [
MPI_ABIS=
# tenon_folders_of COMMAND...: the folders of the -I flags that it prints.
tenon_folders_of() {
    "$[]@" 2>/dev/null </dev/null | tr -d "\"'" | tr ' ' '\n' | $SED -n 's/^-I//p'
}
])
