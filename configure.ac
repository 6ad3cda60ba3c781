AC_PREREQ([2.69])
AC_INIT([Tenon], [0.2.0], [], [tenon])
AC_CONFIG_SRCDIR([include/tenon/tenon.hpp])
AC_CONFIG_AUX_DIR([contrib/build-aux])
AC_CONFIG_MACRO_DIRS([contrib/m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_CANONICAL_HOST
AS_CASE([$host_os], [linux*], [], [AC_MSG_ERROR([Tenon runs only on Linux])])

dnl Line numbers for backtraces. Full debugging information would make the build a third longer.
dnl The commands that are not bound by their own code get less optimisation, which saves a quarter of their build.
AS_VAR_SET_IF([CXXFLAGS], [], [CXXFLAGS='-O2 -g1' COLD_FLAGS=-O1])
AC_SUBST([COLD_FLAGS])
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
AS_IF([test "$enable_shared" = no],
    [AC_MSG_ERROR([Tenon cannot be built without its shared library. --enable-static adds libtenon.a to it.])])
AC_CHECK_TOOL([OBJCOPY], [objcopy], [objcopy])
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config's macros are missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG
AC_LANG([C++])
TENON_REQUIRE_CXX20
TENON_STATIC_COMPONENTS

dnl On x86, GCC clears and copies small objects with string instructions, which take longer to start than a call does.
AC_MSG_CHECKING([whether $CXX takes -mstringop-strategy])
tenon_flags=$CXXFLAGS
CXXFLAGS="$CXXFLAGS -Werror -mstringop-strategy=libcall"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM()], [TUNING=-mstringop-strategy=libcall; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
CXXFLAGS=$tenon_flags

dnl Clang 19 blames the caller of std::stable_sort for what libstdc++ 12 uses inside it.
AC_MSG_CHECKING([whether std::stable_sort draws a warning])
CXXFLAGS="$CXXFLAGS -std=c++20 -Werror=deprecated-declarations"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([#include <algorithm>], [[int list[2] = {}; std::stable_sort(list, list + 2);]])],
    [AC_MSG_RESULT([no])], [FALSE_WARNINGS=-Wno-deprecated-declarations; AC_MSG_RESULT([yes])])
CXXFLAGS=$tenon_flags

AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#ifdef __clang__
#error
#endif]])], [tenon_is_gcc=yes], [tenon_is_gcc=no])
dnl In a unity build GCC takes each source for a header, and objects to the frames of its coroutines.
AS_IF([test "$tenon_is_gcc" = yes], [FALSE_CXX_WARNINGS=-Wno-subobject-linkage])
dnl GCC also collects its garbage less often, which saves it time and does not change the code.
AS_IF([test "$tenon_is_gcc" = yes], [TUNING="$TUNING --param=ggc-min-heapsize=524288"])
dnl Valgrind 3.19 cannot read the DWARF 5 that Clang writes.
AS_IF([test "$tenon_is_gcc" = no], [TUNING="$TUNING -fdebug-default-version=4"])
AC_LANG_PUSH([C])
AC_CHECK_DECL([__clang__], [C_TUNING=-fdebug-default-version=4])
AC_LANG_POP([C])
AC_SUBST([C_TUNING])
dnl After -flto, a partial link by GCC would give intermediate code, whose symbols objcopy cannot change.
AS_IF([test "$tenon_is_gcc" = yes], [PARTIAL_LINK_FLAGS=-flinker-output=nolto-rel])
AC_SUBST([PARTIAL_LINK_FLAGS])
AC_SUBST([TUNING])
AC_SUBST([FALSE_WARNINGS])
AC_SUBST([FALSE_CXX_WARNINGS])

AC_ARG_ENABLE([precompiled-headers],
    [AS_HELP_STRING([--disable-precompiled-headers], [parse the standard headers anew for each object, as distcc needs])])
dnl GCC falls back on the plain header when a precompiled one does not fit. Clang stops.
AM_CONDITIONAL([PRECOMPILE], [test "$tenon_is_gcc" = yes && test "$enable_precompiled_headers" != no])

dnl current:revision:age. A release that adds interfaces raises current and age, so the soname stays libtenon.so.0.
AC_SUBST([LIBRARY_VERSION], [1:0:1])

TENON_REQUIRE([ltdl], [LTDL], [libltdl-dev], [], [-lltdl], [ltdl.h], [lt_dlinit()])
TENON_REQUIRE([pmix], [PMIX], [libpmix-dev], [pmix >= 4.2], [-lpmix], [pmix_server.h], [PMIx_Value_destruct(nullptr)])
TENON_REQUIRE([hwloc], [HWLOC], [libhwloc-dev], [hwloc >= 2.5], [-lhwloc], [hwloc.h],
              [hwloc_topology_set_flags(nullptr, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING)])
TENON_REQUIRE([fmt], [FMT], [libfmt-dev], [fmt >= 8], [-lfmt], [fmt/core.h], [(void)fmt::format("{}", 1)])
TENON_REQUIRE([xxhash], [XXHASH], [libxxhash-dev], [libxxhash >= 0.8], [-lxxhash], [xxhash.h], [XXH3_128bits("", 0)])
TENON_REQUIRE([cli11], [CLI11], [libcli11-dev], [CLI11 >= 2], [], [CLI/Version.hpp], [static_assert(CLI11_VERSION_MAJOR >= 2)])
TENON_REQUIRE([json], [JSON], [nlohmann-json3-dev], [nlohmann_json >= 3.9], [], [nlohmann/json_fwd.hpp],
              [(void)static_cast<nlohmann::ordered_json*>(nullptr)])
TENON_REQUIRE([re2], [RE2], [libre2-dev], [re2], [-lre2], [re2/re2.h], [(void)RE2("").ok()])
TENON_REQUIRE([boost], [BOOST], [libboost-context-dev], [], [-lboost_context], [boost/context/detail/fcontext.hpp],
              [boost::context::detail::jump_fcontext(nullptr, nullptr)])
TENON_WANT([libfabric], [LIBFABRIC], [libfabric-dev], [libfabric >= 1.11], [-lfabric], [rdma/fabric.h],
           [static_assert(FI_VERSION_GE(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), FI_VERSION(1, 11))); fi_version()])
TENON_WANT([ucx], [UCX], [libucx-dev], [ucx >= 1.13], [-lucp -lucs], [ucp/api/ucp.h],
           [ucp_get_version_string(); ucs_status_string(UCS_OK); (void)ucp_request_param_t().memh])

TENON_STATIC_NEEDS([transport_ofi], [libfabric])
TENON_STATIC_NEEDS([transport_ucx], [ucx])
TENON_STATIC_LIBRARY
dnl Automake cannot read make's functions in a list of libraries, but it passes on what configure substitutes.
AC_SUBST([MODULES], ['$(filter-out $(STATIC_COMPONENTS:%=tenon_%.la),$(components))'])

TENON_WANT_MPI([openmpi], [OPENMPI], [Open MPI], [ompi-c], [defined OPEN_MPI && OMPI_MAJOR_VERSION >= 3])
TENON_WANT_MPI([mpich], [MPICH], [MPICH], [mpich], [defined MPICH_VERSION])
AM_CONDITIONAL([HAVE_MPI], [test -n "$MPI_ABIS"])

AC_ARG_ENABLE([tests], [AS_HELP_STRING([--disable-tests], [do without GoogleTest, RapidCheck and `make check'])])
AS_IF([test -n "$STATIC_COMPONENTS$STATIC_OBJECTS"], [
    AS_IF([test "$enable_tests" = yes],
        [AC_MSG_ERROR([the tests work on module files. Run them in a build without --with-static-components.])])
    enable_tests=no
])
AS_IF([test "$enable_tests" != no], [
    TENON_REQUIRE([gtest], [GTEST], [libgtest-dev and libgmock-dev (or pass --disable-tests)], [gmock],
                  [-lgmock -lgtest], [gmock/gmock-more-matchers.h], [testing::InitGoogleTest()])
    TENON_REQUIRE([rapidcheck], [RAPIDCHECK], [librapidcheck-dev (or pass --disable-tests)], [], [-lrapidcheck],
                  [rapidcheck/Random.h], [rc::Random().next()])
])
AM_CONDITIONAL([TESTS_ENABLED], [test "$enable_tests" != no])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make the compiler's warnings errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_CONFIG_FILES([Makefile tenon.pc:contrib/packaging/tenon.pc.in tenon-mca.pc:contrib/packaging/tenon-mca.pc.in
                 tenon-shmem.pc:contrib/packaging/tenon-shmem.pc.in tenon-libdir.pc:contrib/packaging/tenon-libdir.pc.in])
AC_OUTPUT
AC_MSG_NOTICE([MPI ABIs for 'tenon mpi': ${MPI_ABIS:-none. It needs the headers of Open MPI or MPICH}])
