# TENON_STATIC_COMPONENTS
# -----------------------
# Reads --with-static-components. Sets STATIC_COMPONENTS to the FRAMEWORK_NAME of each of Tenon's components that is
# linked into the library, and STATIC_OBJECTS to the absolute paths of the vendors' objects.
AC_DEFUN([TENON_STATIC_COMPONENTS], [
    AC_ARG_WITH([static-components], [AS_HELP_STRING([--with-static-components=LIST],
        [link components into the library. LIST has commas between its items, which are `all', FRAMEWORK,
         FRAMEWORK_NAME, or the path of a vendor's tenon_FRAMEWORK_NAME.o])])
    AC_ARG_VAR([STATIC_COMPONENT_LIBS], [libraries that the objects in --with-static-components need])
    AS_CASE([$with_static_components],
        [no], [tenon_items=],
        [yes], [tenon_items=all],
        [tenon_items=`AS_ECHO(["$with_static_components"]) | tr , ' '`])
    STATIC_COMPONENTS=
    STATIC_OBJECTS=
    AS_IF([test -n "$tenon_items"], [_TENON_READ_STATIC_ITEMS])
    AC_SUBST([STATIC_COMPONENTS])
    AC_SUBST([STATIC_OBJECTS])
    AM_CONDITIONAL([BUILT_IN], [test -n "$STATIC_COMPONENTS$STATIC_OBJECTS"])
])

# TENON_STATIC_NEEDS(FRAMEWORK_NAME, DEPENDENCY)
# ----------------------------------------------
# Follows TENON_WANT(DEPENDENCY). If that is missing, it leaves the component out, or stops if the list names it.
AC_DEFUN([TENON_STATIC_NEEDS], [
    AS_IF([test "$tenon_have_$2" = no], [
        AS_CASE([" $tenon_items "], [*" $1 "*], [_TENON_BAD_ITEM([$1 needs $2, which this build does without])])
        STATIC_COMPONENTS=`AS_ECHO(["$STATIC_COMPONENTS "]) | $SED 's/ $1 / /; s/ $//'`
    ])
])

AC_DEFUN([_TENON_BAD_ITEM], [AC_MSG_ERROR([--with-static-components: $1.])])

AC_DEFUN([_TENON_READ_STATIC_ITEMS], [
    tenon_known=`cd "$srcdir/components" && ls -d */*/ | $SED '/^common\//d; s|/$||; s|/|_|'`
    tenon_frameworks=`AS_ECHO(["$tenon_known"]) | $SED 's/_.*//' | uniq | xargs`
    tenon_chosen=
    for tenon_item in $tenon_items; do
        AS_CASE([$tenon_item],
            [all], [tenon_chosen="$tenon_chosen $tenon_known"],
            [*/* | *.*], [_TENON_READ_STATIC_OBJECT],
            [_TENON_READ_STATIC_NAME])
    done
    for tenon_item in $tenon_known; do
        AS_CASE([" `echo $tenon_chosen` "], [*" $tenon_item "*], [STATIC_COMPONENTS="$STATIC_COMPONENTS $tenon_item"])
    done
    AC_MSG_NOTICE([components to link into the library:$STATIC_COMPONENTS$STATIC_OBJECTS])
])

# Adds the framework or the component $tenon_item to tenon_chosen.
AC_DEFUN([_TENON_READ_STATIC_NAME], [
    tenon_framework=${tenon_item%%_*}
    AS_CASE([" $tenon_frameworks "], [*" $tenon_framework "*], [],
        [_TENON_BAD_ITEM(['$tenon_item' is unknown. An item is all, FRAMEWORK, FRAMEWORK_NAME or the path of an object. The frameworks are: $tenon_frameworks])])
    tenon_siblings=`AS_ECHO(["$tenon_known"]) | $GREP "^${tenon_framework}_" | xargs`
    AS_IF([test "$tenon_item" = "$tenon_framework"], [tenon_item=$tenon_siblings])
    AS_CASE([" $tenon_siblings "], [*" $tenon_item "*], [tenon_chosen="$tenon_chosen $tenon_item"],
        [_TENON_BAD_ITEM([there is no component '$tenon_item'. That framework has: $tenon_siblings])])
])

# Checks the vendor's object $tenon_item, and adds it to STATIC_OBJECTS.
AC_DEFUN([_TENON_READ_STATIC_OBJECT], [
    AS_IF([test ! -f "$tenon_item"], [_TENON_BAD_ITEM([there is no file $tenon_item. A path must have no spaces])])
    tenon_file=${tenon_item##*/}
    tenon_name=`AS_ECHO(["$tenon_file"]) | $SED -n ['s/^tenon_\([a-z]*_[a-z0-9_][a-z0-9_]*\)\.o$/\1/p']`
    AS_IF([test -z "$tenon_name"],
        [_TENON_BAD_ITEM([$tenon_item is not named tenon_FRAMEWORK_NAME.o. In a scaffold, 'make static' makes that file])])
    AS_CASE([" $tenon_frameworks "], [*" ${tenon_name%%_*} "*], [],
        [_TENON_BAD_ITEM([$tenon_item is for no known framework. The frameworks are: $tenon_frameworks])])
    AS_CASE([" `echo $tenon_known` "], [*" $tenon_name "*],
        [_TENON_BAD_ITEM([$tenon_item has the name of one of Tenon's components. Give it another])])
    AS_CASE(["$STATIC_OBJECTS "], [*"/$tenon_file "*], [_TENON_BAD_ITEM([two objects are named $tenon_file])])

    tenon_object=`AS_DIRNAME(["$tenon_item"])`
    tenon_object=`cd "$tenon_object" && pwd`/$tenon_file
    AS_CASE([$tenon_object], [[*[!A-Za-z0-9_./+@~-]*]],
        [_TENON_BAD_ITEM([make cannot use '$tenon_object'. Use a path without spaces or symbols])])
    AS_IF([$NM "$tenon_object" 2>&AS_MESSAGE_LOG_FD | $GREP ' T tenon_component_entry$' >/dev/null], [],
        [_TENON_BAD_ITEM([$tenon_item is no object that defines tenon_component_entry])])
    AS_IF([$CXX -shared -pthread $CXXFLAGS $LDFLAGS -Wl,-z,defs "$tenon_object" $STATIC_COMPONENT_LIBS $LIBS \
               -o conftest.so >conftest.err 2>&1], [],
        [cat conftest.err >&2
         _TENON_BAD_ITEM([$tenon_item does not link. Compile it with -fPIC, and name its libraries in STATIC_COMPONENT_LIBS])])
    rm -f conftest.so conftest.err
    STATIC_OBJECTS="$STATIC_OBJECTS $tenon_object"
])

# TENON_STATIC_LIBRARY
# --------------------
# Sets LIBRARY_LIBS to what the library is linked to, and fills in tenon.pc according to --enable-static.
#
# A linker takes libtenon.so if that lies beside libtenon.a. So `pkg-config --static` must name a folder with only the
# archive ahead of libdir. It prints Libs, then Libs.private, then the required packages, so libdir goes into one of those.
AC_DEFUN([TENON_STATIC_LIBRARY], [
    AC_SUBST([LIBRARY_LIBS], ["$LTDL_LIBS $PMIX_LIBS $HWLOC_LIBS $FMT_LIBS $XXHASH_LIBS $BOOST_LIBS -ldl $STATIC_COMPONENT_LIBS"])
    AS_IF([test "$enable_static" = yes],
        [PC_REQUIRES=tenon-libdir PC_LIBS_PRIVATE="-L\${libdir}/tenon/static $LIBRARY_LIBS $LIBS"],
        [PC_LIBDIR='-L${libdir}'])
    AC_SUBST([PC_LIBDIR])
    AC_SUBST([PC_LIBS_PRIVATE])
    AC_SUBST([PC_REQUIRES])
    AM_CONDITIONAL([STATIC_LIBRARY], [test "$enable_static" = yes])
])
