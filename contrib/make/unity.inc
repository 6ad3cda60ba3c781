# Unity builds. Most of a C++ compiler's time goes into headers and into the templates that they instantiate, so each
# folder is compiled as one translation unit. unity/FOLDER.cpp is generated, and includes every .cpp file in FOLDER.
#
# - A new source needs no entry in any Makefile. A new folder needs its unity/FOLDER.cpp in some target's SOURCES.
# - The sources of a folder share their anonymous namespaces, so the names in those must differ.
# - `unit_FOLDER = PATTERN...`, with _ for each / in FOLDER, gives a unit other sources.

unit_patterns = $(or $(unit_$(subst /,_,$*)),$*/*.cpp)
unit_sources = $(patsubst $(srcdir)/%,%,$(sort $(wildcard $(addprefix $(srcdir)/,$(unit_patterns)))))

# The rule always runs, but it touches the unit only if the list of sources has changed.
.PHONY: always
unity/%.cpp: always
	@text=$$(printf '#include "%s"  // NOLINT(bugprone-suspicious-include)\n' $(or $(unit_sources),$(error $@ has no sources))); \
	    test -f $@ && test "$$text" = "$$(cat $@)" || { $(MKDIR_P) $(@D) && printf '%s\n' "$$text" >$@; }
.PRECIOUS: unity/%.cpp
CLEANFILES += $(wildcard $(addprefix unity/,*.cpp */*.cpp */*/*.cpp */*/*/*.cpp))

# Generates every unit, for clang-tidy.
.PHONY: units
units:
	$(MAKE) $(AM_MAKEFLAGS) $(filter unity/%.cpp,$(SOURCES))

source_folders = base bindings components contrib/examples contrib/make framework mca_params test tools utils
EXTRA_DIST += $(wildcard $(foreach depth,* */* */*/*,$(source_folders:%=$(srcdir)/%/$(depth).[ch]pp)))

# A unit would hide an include that one of its headers lacks. `make check-headers` compiles each header by itself, or
# just those among `only=FILES`. The installed ones are checked by test/packaging/package.sh,
# and the Python package's need Python's own.
own_headers = $(patsubst $(srcdir)/%,%,$(wildcard $(foreach depth,* */* */*/*, \
    $(patsubst %,$(srcdir)/%/$(depth).hpp,base bindings/mpi bindings/shmem components framework mca_params tools utils))))
.PHONY: check-headers
check-headers: $(addsuffix .alone,$(filter $(or $(only),%),$(own_headers)))
%.hpp.alone: %.hpp always
	$(AM_V_CXX)$(CXXCOMPILE) -fsyntax-only -include $< -x c++ /dev/null

# The standard headers that nearly every unit needs are parsed once. One precompiled header serves libraries, modules
# and programs alike, so all are compiled with -fPIC. Where it is missing or does not fit, GCC reads the plain header.
if PRECOMPILE
BUILT_SOURCES = unity/standard.hpp.gch
unity/%.lo unity/%.o components/%.lo contrib/examples/%.o: private precompiled = \
    -fPIC -iquote unity -iquote $(srcdir)/contrib/make -include standard.hpp
endif
AM_CXXFLAGS += $(precompiled)
CLEANFILES += unity/standard.hpp.gch

precompile = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(CXXCOMPILE) -fPIC -x c++-header $< -o $@
unity/standard.hpp.gch: contrib/make/standard.hpp Makefile
	$(precompile)
