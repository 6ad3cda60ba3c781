bin_PROGRAMS += front/tenon
front_tenon_SOURCES = tools/front.c
front_tenon_CPPFLAGS = -D_GNU_SOURCE -DTENON_COMMAND="\"$$(realpath -m --relative-to='$(bindir)' '$(commanddir)')/tenon\""
front_tenon_LINK = $(CC) $(CFLAGS) $(LDFLAGS) -fno-sanitize=all -o $@
$(front_tenon_OBJECTS): private override CFLAGS += -fno-sanitize=all

commanddir = $(pkglibexecdir)
command_PROGRAMS = tenon
tenon_LDADD = libcheck.la libinternal.la $(RE2_LIBS)
nodist_tenon_SOURCES = \
    unity/tools.cpp \
    unity/tools/bench.cpp \
    unity/tools/check/cases.cpp \
    unity/tools/check/command.cpp \
    unity/tools/check/transport.cpp \
    unity/tools/run.cpp \
    unity/tools/small.cpp \
    unity/tools/tuning.cpp \
    unity/tools/usage.cpp

# These share a unit, and so their instantiations of the JSON library.
unit_tools_small = $(patsubst %,tools/%/*.cpp,cache info mpi ps review scaffold stage)
unit_tools_tuning = tools/ab/*.cpp tools/tune/*.cpp
unit_tools_usage = tools/report/*.cpp tools/usage/*.cpp

# Only the benchmarks and the conformance cases spend their time in their own code.
cold_units = $(filter-out unity/tools/bench.cpp unity/tools/check/cases.cpp,$(nodist_tenon_SOURCES))
$(cold_units:.cpp=.o): private CXXFLAGS += $(COLD_FLAGS)

# The conformance cases and the simulator, which the tests use too.
noinst_LTLIBRARIES += libcheck.la
nodist_libcheck_la_SOURCES = unity/tools/check.cpp unity/tools/check/simulator.cpp

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = contrib/packaging/completions/tenon contrib/packaging/completions/tenon-oshrun

templatedir = $(pkgdatadir)/templates
dist_template_DATA = $(patsubst %,tools/scaffold/templates/%.template,LICENSE Makefile README) \
    $(foreach kind,.c .cpp _wrapper.c _wrapper.cpp, \
        $(patsubst %,tools/scaffold/templates/%$(kind),barrier coll pacer rcache scheduler transport))
