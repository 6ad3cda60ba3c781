# OpenSHMEM, on top of the library. Its own calls bind late, so that a profiling tool can replace any routine.
lib_LTLIBRARIES += libtenon-shmem.la
libtenon_shmem_la_LIBADD = libtenon.la $(FMT_LIBS)
libtenon_shmem_la_LDFLAGS = -version-info $(LIBRARY_VERSION) -Wl,-z,nodelete \
    -Wl,--version-script=$(srcdir)/contrib/packaging/shmem.map
EXTRA_libtenon_shmem_la_DEPENDENCIES = contrib/packaging/shmem.map
nodist_libtenon_shmem_la_SOURCES = unity/bindings/shmem.cpp

pkgconfig_DATA += tenon-shmem.pc
bin_SCRIPTS = tenon-oshcc tenon-oshc++
dist_bin_SCRIPTS = bindings/shmem/commands/tenon-oshrun
CLEANFILES += $(bin_SCRIPTS)
EXTRA_DIST += contrib/packaging/shmem.map bindings/shmem/commands/compiler.sh

# The wrappers find the rest from where they lie, so that a prefix can move.
from_bindir = $$(realpath -ms --relative-to='$(bindir)' '$(1)')
make_wrapper = $(AM_V_GEN)sed -e "s|@includedir[@]|$(call from_bindir,$(includedir))|" -e "s|@libdir[@]|$(call from_bindir,$(libdir))|" \
    -e 's|@version[@]|$(VERSION)|' -e 's|@variable[@]|$(1)|g' -e 's|@compiler[@]|$(2)|' $< >$@ && chmod +x $@
tenon-oshcc: bindings/shmem/commands/compiler.sh Makefile
	$(call make_wrapper,CC,cc)
tenon-oshc++: bindings/shmem/commands/compiler.sh Makefile
	$(call make_wrapper,CXX,c++)

plaindir = $(pkglibexecdir)/shmem
install-exec-local:
	$(MKDIR_P) '$(DESTDIR)$(plaindir)'
	for name in oshcc oshc++ oshrun; do \
	    ln -sf "$$(realpath -ms --relative-to='$(plaindir)' '$(bindir)')/tenon-$$name" '$(DESTDIR)$(plaindir)'/$$name || exit; \
	done
uninstall-hook:
	for name in oshcc oshc++ oshrun; do rm -f '$(DESTDIR)$(plaindir)'/$$name; done
