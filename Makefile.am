# One Makefile for the whole tree, so that a parallel build never waits for a folder. Each top folder adds its own targets.

ACLOCAL_AMFLAGS = -I contrib/m4

componentdir = $(libdir)/tenon
sitedir = $(sysconfdir)/tenon
pkgconfigdir = $(libdir)/pkgconfig

warnings = -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion $(FALSE_WARNINGS) $(WERROR)
AM_CPPFLAGS = -I$(srcdir) -I$(srcdir)/include \
    $(LTDL_CFLAGS) $(PMIX_CFLAGS) $(HWLOC_CFLAGS) $(FMT_CFLAGS) $(XXHASH_CFLAGS) $(CLI11_CFLAGS) $(JSON_CFLAGS) \
    $(BOOST_CFLAGS) $(filter-out -std=%,$(RE2_CFLAGS)) \
    -DTENON_PREFIX='"$(prefix)"' -DTENON_BINDIR='"$(bindir)"' -DTENON_LIBDIR='"$(libdir)"' \
    -DTENON_COMPONENTDIR='"$(componentdir)"' -DTENON_SITEDIR='"$(sitedir)"' \
    -DTENON_DATADIR='"$(pkgdatadir)"' -DTENON_COMMANDDIR='"$(commanddir)"'
AM_CXXFLAGS = -std=c++20 -pthread -fvisibility=hidden -fvisibility-inlines-hidden -fno-semantic-interposition \
    -fopenmp-simd $(TUNING) $(warnings) $(FALSE_CXX_WARNINGS)
AM_CFLAGS = -std=c11 -fvisibility=hidden $(C_TUNING) $(warnings)

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
CLEANFILES =
EXTRA_DIST = docs bindings/python contrib/examples/python contrib/components contrib/quickstart contrib/packaging/library.map contrib/packaging/component.map \
    contrib/packaging/link.map .ci .clang-format .clang-tidy .gitignore

# Python and editors leave files in the folders that are shipped whole.
dist-hook:
	chmod -R u+w '$(distdir)' && find '$(distdir)' \( -name __pycache__ -o -name '*~' \) -prune -exec rm -r {} +

pkgconfig_DATA = tenon.pc tenon-mca.pc

# The library exports only its API. The tenon command and the unit tests link its insides from this archive.
noinst_LTLIBRARIES = libinternal.la
nodist_libinternal_la_SOURCES = unity/utils.cpp
libinternal_la_LIBADD = $(LIBRARY_LIBS)

# It leaves an exit handler behind, so it must never be unloaded.
lib_LTLIBRARIES = libtenon.la
libtenon_la_SOURCES =
nodist_EXTRA_libtenon_la_SOURCES = link_as_cxx.cpp
libtenon_la_LIBADD = libinternal.la
libtenon_la_LDFLAGS = -version-info $(LIBRARY_VERSION) -Wl,-z,nodelete -Wl,-Bsymbolic-functions \
    -Wl,--version-script=$(srcdir)/contrib/packaging/library.map
EXTRA_libtenon_la_DEPENDENCIES = contrib/packaging/library.map

# The compiler gets the version as a flag, and make does not notice when a flag changes.
version_stamp = version-$(VERSION).stamp
all_objects = $(foreach list,$(filter am_%_OBJECTS nodist_%_OBJECTS,$(.VARIABLES)),$($(list)))
$(all_objects): $(version_stamp)
$(version_stamp):
	@rm -f version-*.stamp && touch $@
CLEANFILES += $(version_stamp)

include contrib/make/unity.inc
include include/Makefile.inc
include mca_params/Makefile.inc
include framework/Makefile.inc
include base/Makefile.inc
include bindings/mpi/Makefile.inc
include bindings/shmem/Makefile.inc
include components/Makefile.inc
include contrib/make/static.inc
include tools/Makefile.inc
include contrib/examples/Makefile.inc
include contrib/packaging/Makefile.inc
# Whether or not this build has the tests, a tarball does.
EXTRA_DIST += test/abi/1.0 test/python test/released test/packaging/users $(wildcard $(addprefix $(srcdir)/test/*/*.,c h py sh suppr tsv xml))

if TESTS_ENABLED
include test/Makefile.inc
endif
if BUILT_IN
check-local:
	@echo 'The tests work on module files. Run them in a build without --with-static-components.' >&2 && false
endif

.PHONY: install-site-file uninstall-site-file
dist_doc_DATA = CHANGELOG.md LICENSE README.md
install-data-local: install-site-file install-archive-link
	$(MKDIR_P) "$(DESTDIR)$(docdir)/docs" && $(INSTALL_DATA) $(srcdir)/docs/* "$(DESTDIR)$(docdir)/docs"
	ln -sfn "$$(realpath -ms --relative-to='$(docdir)' '$(includedir)')" "$(DESTDIR)$(docdir)/include"

# Libtool's archives name the prefix, which could then not be moved. Without them it cannot uninstall the libraries.
install-exec-hook:
	cd "$(DESTDIR)$(libdir)" && rm -f $(lib_LTLIBRARIES)
install-data-hook:
	$(MKDIR_P) "$(DESTDIR)$(componentdir)" && cd "$(DESTDIR)$(componentdir)" && rm -f $(notdir $(component_LTLIBRARIES))
uninstall-local: uninstall-site-file
	rm -f "$(DESTDIR)$(docdir)/include" $(addprefix "$(DESTDIR)$(docdir)/docs"/,$(notdir $(wildcard $(srcdir)/docs/*)))
	for library in $(lib_LTLIBRARIES); do \
	    for name in $$(sed -n "s/^library_names='\(.*\)'/\1/p" $$library); do rm -f "$(DESTDIR)$(libdir)/$$name"; done; \
	done
	rm -f $(patsubst %.la,"$(DESTDIR)$(componentdir)"/%.so,$(notdir $(component_LTLIBRARIES)))
	rm -f "$(DESTDIR)$(componentdir)/static/libtenon.a"

# For clang-tidy and editors.
CLEANFILES += compile_flags.txt
compile_flags.txt: Makefile
	$(AM_V_GEN)printf '%s\n' -xc++ -std=c++20 -fopenmp-simd $(DEFS) $(AM_CPPFLAGS) $(CPPFLAGS) >$@
