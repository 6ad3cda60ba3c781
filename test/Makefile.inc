# Tests run on what `make install` puts under test/stage, so they see what users get, and no other Tenon.
test_dir = $(abs_builddir)/test
stage = $(test_dir)/stage
AM_CPPFLAGS += $(GTEST_CFLAGS) $(RAPIDCHECK_CFLAGS) -DTENON_TEST_DIR='"$(test_dir)"' \
    -DTENON_EXAMPLEDIR='"$(exampledir)"' -DTENON_SOURCE_DIR='"$(abs_srcdir)"' \
    -DTENON_TEST_SANITIZED=$(if $(findstring -fsanitize=,$(CXXFLAGS) $(LDFLAGS)),true,false)

TESTS = test/system_tests test/python/jobs.sh test/cluster/rdma.sh test/api/jobs.sh test/cluster/jobs.sh test/api/transports.sh test/packaging/vendor.sh \
    test/mutants/mutants.sh test/packaging/package.sh test/packaging/release.sh test/packaging/manual.sh test/packaging/tutorial.sh \
    test/mpi/jobs.sh test/mpi/loading.sh test/shmem/programs.sh test/shmem/jobs.sh test/abi/abi.sh test/unit_tests test/fuzz_tests
LOG_COMPILER = timeout 2000
AM_TESTS_ENVIRONMENT = \
    export TENON_TEST_DIR='$(test_dir)' TENON_SOURCE_DIR='$(abs_srcdir)' TENON_TEST_COMMAND='$(stage)$(bindir)/tenon' \
        TENON_TEST_EXAMPLES='$(stage)$(exampledir)' TENON_TEST_MPIS="$${TENON_TEST_MPIS:-$(MPI_ABIS)}" \
        TENON_TEST_WARNINGS='$(warnings)' TENON_TEST_LIBRARY_LIBS='$(LIBRARY_LIBS)' \
        TENON_TEST_PARTIAL_LINK='$(CXX) $(PARTIAL_LINK_FLAGS)' \
        TENON_TEST_LIBRARIES='$(stage)$(libdir)' CC='$(CC)' CXX='$(CXX)' CXXFLAGS='$(CXXFLAGS)' LDFLAGS='$(LDFLAGS)';

test/staged: $(bin_PROGRAMS) $(command_PROGRAMS) $(example_PROGRAMS) $(lib_LTLIBRARIES) $(component_LTLIBRARIES) $(pkgconfig_DATA) \
        $(api_HEADERS) $(detail_HEADERS) $(mca_HEADERS) $(dist_template_DATA) $(shmem_HEADERS) $(shmemdetail_HEADERS) \
        $(bin_SCRIPTS) $(dist_bin_SCRIPTS) $(cmake_DATA) $(dist_man_MANS) $(dist_peers_SCRIPTS) $(dist_peers_DATA) \
        $(mpp_HEADERS) $(dist_completion_DATA) $(tenonmodule_DATA) mca_params/mca-params.conf \
        $(preload_PROGRAMS) $(openmpi_PROGRAMS) $(mpich_PROGRAMS) $(mpimodule_DATA)
	$(AM_V_GEN)rm -rf '$(stage)' && $(MKDIR_P) test && \
	    { $(MAKE) $(AM_MAKEFLAGS) install DESTDIR='$(stage)' >$@ 2>&1 || { cat $@; rm $@; false; }; }

# GoogleTest's macros take far longer to optimise than to run.
unoptimised = $(if $(filter test/programs/% unity/test/programs.o,$@),,-O0 -g1)
test/%.o unity/test/%.o unity/test/googletest.hpp.gch: CXXFLAGS += $(unoptimised)

transport_modules = $(patsubst %,test/modules/good/tenon_transport_%.so,congested counted garbled plain postal steered strict tardy) \
    test/modules/faulty/tenon_transport_hasty.so

# They have a precompiled header of their own, since one serves only the optimisation that it was made with.
CLEANFILES += unity/test/googletest.hpp.gch
unity/test/googletest.hpp.gch: test/support/googletest.hpp contrib/make/standard.hpp Makefile
	$(precompile)
if PRECOMPILE
googletest_objects = $(test_unit_tests_OBJECTS) $(test_job_tests_OBJECTS) $(test_shmem_tests_OBJECTS) \
    $(test_system_tests_OBJECTS) $(test_fuzz_tests_OBJECTS) $(transport_modules)
$(googletest_objects): unity/test/googletest.hpp.gch
$(googletest_objects): private precompiled = -fPIC -iquote unity/test -iquote $(srcdir)/test/support -include googletest.hpp
endif

# A program of the tests' finds the staged library through LD_LIBRARY_PATH, which must beat its own search path.
program_flags = -no-install -Wl,--enable-new-dtags
check_PROGRAMS += test/unit_tests test/fuzz_tests test/job_tests test/shmem_tests test/system_tests test/scenario \
    test/interpreter test/pmix_tool test/traffic

fuzz_targets = test/fuzz/messages.cpp test/fuzz/parsers.cpp test/fuzz/tcp_frames.cpp

# test/fuzz/fuzz.sh builds it.
EXTRA_PROGRAMS = test/fuzzer
test_fuzzer_SOURCES = test/fuzz/fuzzer.cpp $(fuzz_targets)
test_fuzzer_LDADD = libtcp.la libinternal.la libnetwork.la
test_fuzzer_LDFLAGS = -fsanitize=fuzzer

# A program of its own, because its thousands of jobs leave TSan with thousands of mappings, which slow the rcache's tests.
test_fuzz_tests_SOURCES = test/support/unit_main.cpp test/fuzz/fuzz_test.cpp $(fuzz_targets)
test_fuzz_tests_LDADD = libtcp.la libinternal.la libnetwork.la $(GTEST_LIBS)

test_unit_tests_LDADD = libcheck.la libinternal.la libinterval.la libtcp.la libnetwork.la $(GTEST_LIBS) $(RAPIDCHECK_LIBS)
test_unit_tests_SOURCES = test/support/unit_main.cpp test/include/copy_test.cpp
nodist_test_unit_tests_SOURCES = \
    unity/test/base.cpp \
    unity/test/components.cpp \
    unity/test/framework.cpp \
    unity/test/mca_params.cpp \
    unity/test/tools/unit.cpp \
    unity/test/utils.cpp
unit_test_components = test/components/*.cpp components/transport/shm/rings.cpp
unit_test_tools_unit = test/tools/unit/*.cpp tools/report/axis.cpp tools/report/escape.cpp tools/tune/race.cpp \
    $(patsubst %,tools/run/%.cpp,allocation binding host_list hosts line_style)

test_job_tests_LDADD = libcheck.la libtenon.la $(FMT_LIBS) $(GTEST_LIBS)
test_job_tests_LDFLAGS = $(program_flags)
nodist_test_job_tests_SOURCES = unity/test/api.cpp

test_shmem_tests_LDADD = libtenon-shmem.la libtenon.la $(GTEST_LIBS)
test_shmem_tests_LDFLAGS = $(program_flags)
nodist_test_shmem_tests_SOURCES = unity/test/shmem.cpp
unit_test_shmem = test/shmem/*_test.cpp test/shmem/main.cpp

test_system_tests_LDADD = $(GTEST_LIBS)
nodist_test_system_tests_SOURCES = \
    unity/test/contrib.cpp \
    unity/test/system.cpp \
    unity/test/tools.cpp
test_system_tests_SOURCES = test/support/command.cpp test/support/unit_main.cpp
# They only run commands, and hold no code of the product for a sanitizer to check.
$(nodist_test_system_tests_SOURCES:.cpp=.o) test/support/command.o: private CXXFLAGS += -fno-sanitize=all

test_scenario_LDADD = libtenon.la
test_scenario_LDFLAGS = $(program_flags)
nodist_test_scenario_SOURCES = unity/test/programs.cpp
unit_test_programs = test/programs/*_scenarios.cpp test/programs/scenario.cpp

test_pmix_tool_LDADD = $(PMIX_LIBS)
test_pmix_tool_SOURCES = test/programs/pmix_tool.cpp

test_traffic_LDADD = libtenon.la $(PMIX_LIBS) -ldl
test_traffic_LDFLAGS = $(program_flags) -export-dynamic
test_traffic_SOURCES = test/programs/traffic.cpp

test_interpreter_LDADD = -ldl
test_interpreter_SOURCES = test/programs/interpreter.cpp

# Modules are built as a vendor would build them, without Libtool.
broken_barriers = bad_default lost_data lost_function misnamed new_descriptor no_entry no_test old_major unwilling \
    vendor_of_old
check_DATA = test/staged test/extension.so test/late_files.so test/stuck_pmix.so \
    $(patsubst %,test/modules/good/tenon_barrier_%.so,newer older slow vendor) \
    $(transport_modules) \
    test/modules/good/tenon_coll_herald.so \
    $(patsubst %,test/modules/faulty/tenon_coll_%.so,bytes delegating guest large odd quitting) \
    $(patsubst %,test/modules/faulty/tenon_barrier_%.so,mute short) \
    $(patsubst %,test/modules/broken/tenon_barrier_%.so,$(broken_barriers)) \
    $(patsubst %,test/modules/planted/tenon_%.so,barrier_crashing barrier_hanging pacer_ragged rcache_stale) \
    test/modules/planted/tenon_scheduler_careless.so test/modules/planted/tenon_barrier_picky.so \
    test/modules/offload/tenon_transport_card.so test/modules/offload/tenon_barrier_offload.so \
    $(patsubst %,test/modules/first/tenon_%_first.so,barrier coll pacer rcache scheduler transport)
check_DATA += $(patsubst %,test/modules/unruly/tenon_%_unruly.so,barrier coll rcache scheduler transport) \
    $(foreach name,inner outer,$(patsubst %,test/modules/wrappers/tenon_%_$(name).so,barrier coll pacer rcache scheduler transport))
mutant_sources = $(wildcard $(srcdir)/test/mutants/*.cpp)
check_DATA += $(patsubst %.cpp,test/mutants/tenon_%_mutant.so,$(notdir $(mutant_sources)))
# The parts of a static build, which test/packaging/package.sh links. Nothing is compiled for them.
check_DATA += libtenon.a $(patsubst %.la,built_in/%.o,$(components))
if HAVE_LIBFABRIC
check_DATA += test/fabric_stub.so
endif
CLEANFILES += $(check_DATA)

as_module = -shared -fPIC -DNAME='"$*"' -DFAULT_$* $< $(LDFLAGS) -o $@
c_module = $(AM_V_CC)$(MKDIR_P) $(@D) && $(CC) -I$(srcdir)/include $(AM_CFLAGS) $(CFLAGS) $(as_module)

test/modules/good/tenon_barrier_%.so: test/modules/barrier.c $(mca_HEADERS)
	$(c_module)
test/modules/broken/tenon_barrier_%.so: test/modules/barrier.c $(mca_HEADERS)
	$(c_module)
test/modules/good/tenon_transport_%.so: test/modules/transport.cpp test/modules/steering.hpp $(mca_HEADERS)
	$(AM_V_CXX)$(MKDIR_P) $(@D) && $(CXXCOMPILE) -O0 $(as_module) -ldl
test/modules/good/tenon_transport_strict.so: test/modules/strict_transport.cpp libnetwork.la
	$(AM_V_CXX)$(MKDIR_P) $(@D) && $(CXXCOMPILE) -O0 $(as_module) .libs/libnetwork.a
test/modules/good/tenon_coll_%.so: test/modules/coll.c $(mca_HEADERS)
	$(c_module)
test/modules/faulty/tenon_coll_%.so: test/modules/coll.c $(mca_HEADERS)
	$(c_module)
test/modules/faulty/tenon_barrier_%.so: test/modules/faulty_barrier.cpp $(mca_HEADERS)
	$(AM_V_CXX)$(MKDIR_P) $(@D) && $(CXXCOMPILE) $(as_module)
test/modules/faulty/tenon_transport_%.so: test/modules/transport.cpp $(mca_HEADERS)
	$(AM_V_CXX)$(MKDIR_P) $(@D) && $(CXXCOMPILE) -O0 $(as_module) -ldl
test/modules/offload/tenon_barrier_%.so: test/modules/offload.cpp test/modules/card.h $(mca_HEADERS)
	$(AM_V_CXX)$(MKDIR_P) $(@D) && $(CXXCOMPILE) -O0 $(as_module)
test/modules/offload/tenon_transport_%.so: test/modules/card.c test/modules/card.h $(dist_template_DATA) $(mca_HEADERS)
	$(c_module) -I$(srcdir)
test/modules/planted/tenon_barrier_picky.so: test/modules/planted/tenon_barrier_%.so: test/modules/barrier.c $(mca_HEADERS)
	$(c_module)
test/modules/planted/tenon_barrier_%.so: test/modules/planted.c $(dist_template_DATA) $(mca_HEADERS)
	$(c_module) -I$(srcdir)
test/modules/planted/tenon_pacer_%.so: test/modules/planted.c $(dist_template_DATA) $(mca_HEADERS)
	$(c_module) -I$(srcdir)
test/modules/planted/tenon_rcache_%.so: test/modules/planted.c $(dist_template_DATA) $(mca_HEADERS)
	$(c_module) -I$(srcdir)
test/modules/planted/tenon_scheduler_%.so: test/modules/planted.c $(dist_template_DATA) $(mca_HEADERS)
	$(c_module) -I$(srcdir)

test/modules/unruly/tenon_%_unruly.so: test/modules/unruly_%.cpp test/mutants/bug.hpp $(mca_HEADERS)
	$(AM_V_CXX)$(MKDIR_P) $(@D) && $(CXXCOMPILE) -O0 $(as_module)

# The scaffold's wrappers, under two names.
wrapper_module = $(AM_V_CC)$(MKDIR_P) $(@D) && sed 's/[@]NAME[@]/$(lastword $(subst _, ,$(basename $@)))/' $< | \
    $(CC) -I$(srcdir)/include $(AM_CFLAGS) $(CFLAGS) -shared -fPIC -x c - $(LDFLAGS) -o $@
test/modules/wrappers/tenon_%_inner.so: tools/scaffold/templates/%_wrapper.c $(mca_HEADERS)
	$(wrapper_module)
test/modules/wrappers/tenon_%_outer.so: tools/scaffold/templates/%_wrapper.c $(mca_HEADERS)
	$(wrapper_module)

test/mutants/tenon_%_mutant.so: test/mutants/%.cpp $(wildcard $(srcdir)/test/mutants/*.hpp) $(mca_HEADERS)
	$(AM_V_CXX)$(MKDIR_P) $(@D) && $(CXXCOMPILE) -O1 -shared -fPIC $< $(LDFLAGS) -o $@

# From the first version of the plugin ABI, and nothing of today's.
test/modules/first/tenon_%_first.so: test/abi/1.0/modules/%.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(CC) -I$(srcdir)/test/abi/1.0 $(AM_CFLAGS) $(CFLAGS) -pthread -shared -fPIC $< $(LDFLAGS) -o $@

test/fabric_stub.so test/late_files.so test/stuck_pmix.so: test/%.so: test/programs/%.cpp
	$(AM_V_CXX)$(CXXCOMPILE) -U_FORTIFY_SOURCE -shared -fPIC $< $(LDFLAGS) -o $@
test/extension.so: test/programs/extension.cpp test/staged
	$(AM_V_CXX)$(CXXCOMPILE) -shared -fPIC $< $(LDFLAGS) -L'$(stage)$(libdir)' -ltenon -o $@

clean-local:
	rm -rf '$(stage)' test/python/site test/python/build
