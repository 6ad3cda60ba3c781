# TENON_REQUIRE(NAME, PREFIX, DEBIAN-PACKAGE, PKG-CONFIG-MODULE, LIBS, HEADER, STATEMENT)
# ---------------------------------------------------------------------------------------
# Sets PREFIX_CFLAGS and PREFIX_LIBS, or stops and names the package. With --with-NAME=DIR it
# looks only there, in both lib and lib64; otherwise it asks pkg-config, and then tries LIBS
# on the compiler's own paths. Headers count as the system's, so their warnings are not ours.
AC_DEFUN([TENON_REQUIRE], [_TENON_FIND([$1], [$2], [$3], [$4], [$5], [$6], [$7], [required])])

# TENON_WANT(NAME, PREFIX, DEBIAN-PACKAGE, PKG-CONFIG-MODULE, LIBS, HEADER, STATEMENT)
# ------------------------------------------------------------------------------------
# The same, but it stops only after --with-NAME. It sets the conditional HAVE_PREFIX.
AC_DEFUN([TENON_WANT], [
    tenon_have_$1=no
    AS_IF([test "$with_$1" != no], [_TENON_FIND([$1], [$2], [$3], [$4], [$5], [$6], [$7], [$with_$1])])
    AM_CONDITIONAL([HAVE_$2], [test "$tenon_have_$1" = yes])
])

# The last argument is empty if it may be missing.
AC_DEFUN([_TENON_FIND], [
    AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1=DIR], [the prefix that $1 is installed in])])
    AC_MSG_CHECKING([for $1])
    $2_CFLAGS=
    $2_LIBS="$5"
    AS_CASE([$with_$1],
        [no], [AC_MSG_ERROR([Tenon cannot be built without $1])],
        ["" | yes], [
            tenon_where="Install the package $3, or pass --with-$1=DIR"
            m4_ifnblank([$4], [
                AS_IF([test -n "$PKG_CONFIG" && $PKG_CONFIG --exists "$4"], [
                    $2_CFLAGS=`$PKG_CONFIG --cflags "$4" | $SED 's/\(^\| \)-I/\1-isystem /g'`
                    $2_LIBS=`$PKG_CONFIG --libs "$4"`
                ])
            ])
        ], [
            tenon_where="It is not in $with_$1 (include, lib, lib64). On Debian it is the package $3"
            AS_IF([test ! -f "$with_$1/include/$6"], [AC_MSG_ERROR([$1 was not found. $tenon_where.])])
            tenon_prefix=`cd "$with_$1" && pwd`
            AS_IF([test "$tenon_prefix" != /usr], [$2_CFLAGS="-isystem $tenon_prefix/include"])
            m4_ifnblank([$5], [
                tenon_found=
                dnl Clang has no -print-multiarch.
                for tenon_dir in lib lib64 "lib/`$CXX -print-multiarch 2>/dev/null`" "lib/$host_cpu-$host_os"; do
                    tenon_dir=$tenon_prefix/$tenon_dir
                    tenon_file="$tenon_dir/lib`echo "$5" | $SED 's/^-l//; s/ .*//'`"
                    AS_IF([test -f "$tenon_file.so" || test -f "$tenon_file.a"], [tenon_found=$tenon_dir; break])
                done
                AS_IF([test -z "$tenon_found"], [AC_MSG_ERROR([$1 was not found. $tenon_where.])])
                dnl Naming the system's own folder would put it ahead of the other dependencies' folders.
                AS_IF([test "$tenon_prefix" != /usr], [$2_LIBS="-L$tenon_found -Wl,-rpath,$tenon_found $5"])
            ])
        ])

    tenon_saved_CPPFLAGS=$CPPFLAGS
    tenon_saved_LIBS=$LIBS
    CPPFLAGS="$CPPFLAGS -std=c++20 $$2_CFLAGS"
    LIBS="$$2_LIBS $LIBS"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <$6>]], [[$7;]])],
        [AC_MSG_RESULT([yes])
         tenon_have_$1=yes],
        [AC_MSG_RESULT([no])
         tenon_lack="$1 was not found, or is too old[]m4_ifnblank([$4], [ (Tenon needs $4)]). $tenon_where"
         AS_IF([test -n "$8"], [AC_MSG_ERROR([$tenon_lack.])], [AC_MSG_NOTICE([$tenon_lack. Its transport is left out.])])
         $2_CFLAGS=
         $2_LIBS=])
    CPPFLAGS=$tenon_saved_CPPFLAGS
    LIBS=$tenon_saved_LIBS
    AC_SUBST([$2_CFLAGS])
    AC_SUBST([$2_LIBS])
])

# TENON_REQUIRE_CXX20
# -------------------
AC_DEFUN([TENON_REQUIRE_CXX20], [
    AC_MSG_CHECKING([whether $CXX compiles C++20])
    tenon_saved_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS -std=c++20"
    AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <atomic>
                                         #include <coroutine>
                                         #include <span>]],
                                       [[int word = 0; std::atomic_ref(word).store(__builtin_thread_pointer() != nullptr);]])],
        [AC_MSG_RESULT([yes])],
        [AC_MSG_RESULT([no])
         AC_MSG_ERROR([Tenon needs a C++20 compiler. Install the package g++, version 12 or later.])])
    CPPFLAGS=$tenon_saved_CPPFLAGS
])
