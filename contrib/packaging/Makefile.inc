EXTRA_DIST += contrib/packaging/TenonConfig.cmake.in contrib/packaging/TenonConfigVersion.cmake.in \
    contrib/packaging/modulefile.in contrib/packaging/modulefile-mpi.in contrib/packaging/debian contrib/packaging/spack_repo \
    contrib/release-check
dist_man_MANS = contrib/packaging/man/tenon.1 contrib/packaging/man/tenon-oshcc.1 contrib/packaging/man/tenon-oshc++.1 \
    contrib/packaging/man/tenon-oshrun.1 contrib/packaging/man/tenon-mca-params.conf.5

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

# Debian's source and binary packages, in deb/. Their build is a make of its own, and gets none of this one's flags.
.PHONY: deb
deb: dist
	rm -rf deb && mkdir deb && cp $(distdir).tar.gz deb/$(PACKAGE)_$(VERSION).orig.tar.gz && tar -xf $(distdir).tar.gz -C deb
	cd deb/$(distdir) && cp -R contrib/packaging/debian . && rm debian/changelog.in && \
	    sed -e 's|@version[@]|$(VERSION)|' -e "s|@date[@]|$$(date -R -r CHANGELOG.md)|" \
	        contrib/packaging/debian/changelog.in >debian/changelog
	cd deb/$(distdir) && env -u MAKEFLAGS -u MAKELEVEL -u MFLAGS dpkg-buildpackage --no-sign
