EXTRA_DIST += contrib/packaging/TenonConfig.cmake.in contrib/packaging/TenonConfigVersion.cmake.in \
    contrib/packaging/modulefile.in contrib/packaging/modulefile-mpi.in contrib/release-check
dist_man_MANS = contrib/packaging/man/tenon.1 contrib/packaging/man/tenon-mca-params.conf.5

cmakedir = $(libdir)/cmake/Tenon
cmake_DATA = TenonConfig.cmake TenonConfigVersion.cmake
modulefilesdir = $(datadir)/modulefiles
tenonmoduledir = $(modulefilesdir)/tenon
tenonmodule_DATA = modulefiles/$(VERSION)
mpimoduledir = $(modulefilesdir)/tenon-mpi
if HAVE_MPI
mpimodule_DATA = modulefiles/mpi/$(VERSION)
endif
CLEANFILES += $(cmake_DATA) $(tenonmodule_DATA) $(mpimodule_DATA)

fill_in = $(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|@version[@]|$(VERSION)|' -e 's|@prefix[@]|$(prefix)|' \
    -e 's|@bindir[@]|$(bindir)|' -e 's|@libdir[@]|$(libdir)|' -e 's|@mandir[@]|$(mandir)|' \
    -e 's|@modulefiles[@]|$(modulefilesdir)|' -e 's|@docdir[@]|$(docdir)|' \
    -e 's|@library_libs[@]|$(strip $(LIBRARY_LIBS) $(LIBS))|' \
    -e "s|@include_from_lib[@]|$$(realpath -ms --relative-to='$(libdir)' '$(includedir)')|" $< >$@
$(cmake_DATA): %: contrib/packaging/%.in Makefile
	$(fill_in)
$(tenonmodule_DATA): contrib/packaging/modulefile.in Makefile
	$(fill_in)
modulefiles/mpi/$(VERSION): contrib/packaging/modulefile-mpi.in Makefile
	$(fill_in)

peersdir = $(pkgdatadir)/peers
dist_peers_SCRIPTS = contrib/peers/compare contrib/peers/chart
dist_peers_DATA = contrib/peers/mpi_sweep.c contrib/peers/rows.cpp contrib/peers/with_mpi.hpp contrib/peers/with_tenon.hpp \
    contrib/peers/allreduce.py
