# `tenon mpi`: the preloaded library, and a handshake and a binding for each MPI ABI. To Automake they are programs with
# link commands of their own, because Libtool would link them again at installation, with the prefix as their path.
preloaddir = $(libdir)
openmpidir = $(componentdir)/mpi/openmpi
mpichdir = $(componentdir)/mpi/mpich

if HAVE_MPI
preload_PROGRAMS = libtenon-mpi.so
endif
if HAVE_OPENMPI
openmpi_PROGRAMS = mpi/openmpi/handshake.so mpi/openmpi/binding.so
endif
if HAVE_MPICH
mpich_PROGRAMS = mpi/mpich/handshake.so mpi/mpich/binding.so
endif
EXTRA_DIST += contrib/packaging/mpi.map test/mpi

# Any process may get the first two, so they never need a sanitizer's library.
mpi_c_flags = -I$(srcdir) -D_GNU_SOURCE -fPIC
link_mpi_c = $(CC) $(CFLAGS) $(LDFLAGS) -fno-sanitize=all -shared -o $@
bindings/mpi/%.o: private override CFLAGS += -fno-sanitize=all

libtenon_mpi_so_SOURCES = \
    bindings/mpi/preload/calls.h \
    bindings/mpi/preload/entry_points.c \
    bindings/mpi/preload/launcher.c \
    bindings/mpi/preload/launcher.h \
    bindings/mpi/preload/lookup.c \
    bindings/mpi/preload/lookup.h \
    bindings/mpi/preload/narrowing.c \
    bindings/mpi/preload/narrowing.h \
    bindings/mpi/preload/report.h \
    bindings/mpi/preload/roll_call.c \
    bindings/mpi/preload/roll_call.h \
    bindings/mpi/preload/start.c \
    bindings/mpi/preload/start.h
libtenon_mpi_so_CPPFLAGS = $(mpi_c_flags)
libtenon_mpi_so_LDADD = -ldl
libtenon_mpi_so_LINK = $(link_mpi_c) -Wl,-soname,libtenon-mpi.so -Wl,-z,defs -Wl,-z,nodelete

# An MPI's folder may hold other versions of Tenon's dependencies. So only its mpi.h comes ahead of the system's headers.
openmpi_flags = -isystem mpi/openmpi -idirafter $(OPENMPI_INCLUDEDIR) -DOMPI_SKIP_MPICXX
mpich_flags = -isystem mpi/mpich -idirafter $(MPICH_INCLUDEDIR) -DMPICH_SKIP_MPICXX
forward_mpi_h = $(AM_V_GEN)$(MKDIR_P) $(@D) && printf '\043include "%s/mpi.h"\n' '$(1)' >$@
mpi/openmpi/mpi.h: Makefile
	$(call forward_mpi_h,$(OPENMPI_INCLUDEDIR))
mpi/mpich/mpi.h: Makefile
	$(call forward_mpi_h,$(MPICH_INCLUDEDIR))
CLEANFILES += mpi/openmpi/mpi.h mpi/mpich/mpi.h

# The ranks of a job must have the same checksum of the version and the binding's sources.
binding_sources = $(sort $(wildcard $(srcdir)/bindings/mpi/*.[ch]pp))
handshake_flags = $(mpi_c_flags) -DTENON_MPI_BUILD=$$(echo $(VERSION) | cat - $(binding_sources) | cksum | cut -d ' ' -f 1)
handshake_sources = bindings/mpi/handshake/handshake.c bindings/mpi/handshake/handshake.h

mpi_openmpi_handshake_so_SOURCES = $(handshake_sources)
mpi_openmpi_handshake_so_CPPFLAGS = $(handshake_flags) $(openmpi_flags)
mpi_openmpi_handshake_so_LINK = $(link_mpi_c)
mpi_mpich_handshake_so_SOURCES = $(handshake_sources)
mpi_mpich_handshake_so_CPPFLAGS = $(handshake_flags) $(mpich_flags)
mpi_mpich_handshake_so_LINK = $(link_mpi_c)
$(mpi_openmpi_handshake_so_OBJECTS) $(mpi_mpich_handshake_so_OBJECTS): $(binding_sources)

# The old kind of search path beats LD_LIBRARY_PATH, so a binding gets the libtenon that it was installed with.
link_binding = $(CXX) -pthread $(CXXFLAGS) $(LDFLAGS) -shared -o $@ -Wl,-z,nodelete -Wl,-z,now \
    -Wl,--version-script=$(srcdir)/contrib/packaging/mpi.map -Wl,--disable-new-dtags -Wl,-rpath,'$$ORIGIN/../../..'
binding_libraries = -L.libs -ltenon $(FMT_LIBS) -ldl

nodist_mpi_openmpi_binding_so_SOURCES = unity/bindings/mpi.cpp
mpi_openmpi_binding_so_CPPFLAGS = $(AM_CPPFLAGS) -fPIC $(openmpi_flags)
mpi_openmpi_binding_so_LDADD = $(binding_libraries)
mpi_openmpi_binding_so_DEPENDENCIES = libtenon.la contrib/packaging/mpi.map
mpi_openmpi_binding_so_LINK = $(link_binding)
nodist_mpi_mpich_binding_so_SOURCES = unity/bindings/mpi.cpp
mpi_mpich_binding_so_CPPFLAGS = $(AM_CPPFLAGS) -fPIC $(mpich_flags)
mpi_mpich_binding_so_LDADD = $(binding_libraries)
mpi_mpich_binding_so_DEPENDENCIES = libtenon.la contrib/packaging/mpi.map
mpi_mpich_binding_so_LINK = $(link_binding)

$(mpi_openmpi_handshake_so_OBJECTS) $(mpi_openmpi_binding_so_OBJECTS): mpi/openmpi/mpi.h
$(mpi_mpich_handshake_so_OBJECTS) $(mpi_mpich_binding_so_OBJECTS): mpi/mpich/mpi.h

# For `make check-headers`.
bindings/mpi/%.hpp.alone: private AM_CPPFLAGS += $(if $(MPICH_INCLUDEDIR),-idirafter $(MPICH_INCLUDEDIR),-idirafter $(OPENMPI_INCLUDEDIR)) \
    -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX
