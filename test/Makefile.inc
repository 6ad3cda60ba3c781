# Tests run on what `make install` puts under test/stage, so they see what users get, and no other Tenon.
test_dir = $(abs_builddir)/test
stage = $(test_dir)/stage
AM_CPPFLAGS += $(GTEST_CFLAGS) $(RAPIDCHECK_CFLAGS) -DTENON_TEST_DIR='"$(test_dir)"' \
    -DTENON_EXAMPLEDIR='"$(exampledir)"' -DTENON_SOURCE_DIR='"$(abs_srcdir)"'

TESTS = test/system_tests test/api/jobs.sh test/cluster/jobs.sh test/api/transports.sh test/packaging/vendor.sh \
    test/packaging/package.sh test/packaging/manual.sh test/shmem/programs.sh test/shmem/jobs.sh test/abi/abi.sh test/unit_tests
LOG_COMPILER = timeout 2000
AM_TESTS_ENVIRONMENT = \
    export TENON_TEST_DIR='$(test_dir)' TENON_SOURCE_DIR='$(abs_srcdir)' TENON_TEST_COMMAND='$(stage)$(bindir)/tenon' \
        TENON_TEST_EXAMPLES='$(stage)$(exampledir)' \
        TENON_TEST_LIBRARIES='$(stage)$(libdir)' CC='$(CC)' CXX='$(CXX)' CXXFLAGS='$(CXXFLAGS)' LDFLAGS='$(LDFLAGS)';

test/staged: $(bin_PROGRAMS) $(example_PROGRAMS) $(lib_LTLIBRARIES) $(component_LTLIBRARIES) $(pkgconfig_DATA) \
        $(api_HEADERS) $(detail_HEADERS) $(mca_HEADERS) $(dist_template_DATA) $(shmem_HEADERS) $(shmemdetail_HEADERS) \
        $(bin_SCRIPTS) $(dist_bin_SCRIPTS) $(cmake_DATA) $(dist_man_MANS) $(dist_peers_SCRIPTS) $(dist_peers_DATA) \
        $(mpp_HEADERS) $(dist_completion_DATA) $(tenonmodule_DATA) mca_params/mca-params.conf
	$(AM_V_GEN)rm -rf '$(stage)' && $(MKDIR_P) test && \
	    { $(MAKE) $(AM_MAKEFLAGS) install DESTDIR='$(stage)' >$@ 2>&1 || { cat $@; rm $@; false; }; }

# GoogleTest's macros take far longer to optimise than to run.
test/%.o: CXXFLAGS += $(if $(filter test/programs/%,$@),,-O0 -g1)

# A program of the tests' finds the staged library through LD_LIBRARY_PATH, which must beat its own search path.
program_flags = -no-install -Wl,--enable-new-dtags
check_PROGRAMS += test/unit_tests test/job_tests test/shmem_tests test/system_tests test/scenario test/interpreter test/pmix_tool

fuzz_targets = test/fuzz/messages.cpp test/fuzz/parsers.cpp test/fuzz/targets.hpp

# test/fuzz/fuzz.sh builds it.
EXTRA_PROGRAMS = test/fuzzer
test_fuzzer_SOURCES = test/fuzz/fuzzer.cpp $(fuzz_targets)
test_fuzzer_LDADD = libinternal.la
test_fuzzer_LDFLAGS = -fsanitize=fuzzer

test_unit_tests_LDADD = libcheck.la libinternal.la libinterval.la libnetwork.la $(GTEST_LIBS) $(RAPIDCHECK_LIBS)
test_unit_tests_SOURCES = \
    test/base/codec_test.cpp \
    test/base/engine_test.cpp \
    test/base/half_floats_test.cpp \
    test/base/heap_test.cpp \
    test/base/placement_test.cpp \
    test/base/stall_report_test.cpp \
    test/base/throttle_test.cpp \
    test/base/topology_test.cpp \
    test/base/vector_loops_test.cpp \
    test/components/copy_test.cpp \
    test/components/cross_memory_test.cpp \
    test/components/pacers_test.cpp \
    test/components/rcache_test.cpp \
    test/components/schedule_test.cpp \
    test/components/schedulers_test.cpp \
    test/components/simulation_test.cpp \
    test/framework/adapter_test.cpp \
    test/framework/configuration_test.cpp \
    test/framework/rules_test.cpp \
    test/framework/versions_test.cpp \
    test/fuzz/fuzz_test.cpp \
    $(fuzz_targets) \
    test/mca_params/file_parser_test.cpp \
    test/mca_params/file_writer_test.cpp \
    test/mca_params/registry_test.cpp \
    test/mca_params/sources_test.cpp \
    test/mca_params/values_test.cpp \
    test/tools/line_style_test.cpp \
    test/tools/race_test.cpp \
    tools/run/line_style.cpp \
    tools/tune/race.cpp \
    test/utils/buffer_pool_test.cpp \
    test/utils/free_ranges_test.cpp \
    test/utils/interfaces_test.cpp \
    test/utils/interval_tree_test.cpp \
    test/utils/message_ring_test.cpp \
    test/utils/paired_test_test.cpp \
    test/utils/text_test.cpp \
    test/utils/waiter_test.cpp \
    test/support/unit_main.cpp

test_job_tests_LDADD = libcheck.la libtenon.la $(FMT_LIBS) $(GTEST_LIBS)
test_job_tests_LDFLAGS = $(program_flags)
test_job_tests_SOURCES = \
    test/api/asynchronous_test.cpp \
    test/api/collectives_test.cpp \
    test/api/conformance_test.cpp \
    test/api/disagreement_test.cpp \
    test/api/futures_test.cpp \
    test/api/job_main.cpp \
    test/api/job_test.hpp \
    test/api/layout_test.cpp \
    test/api/mailbox_test.cpp \
    test/api/pacer_test.cpp \
    test/api/procedures_test.cpp \
    test/api/scheduler_test.cpp \
    test/api/symmetric_test.cpp \
    test/api/tasks_test.cpp \
    test/api/teams_test.cpp \
    test/api/tour_test.cpp \
    test/api/transport_test.cpp

test_shmem_tests_LDADD = libtenon-shmem.la libtenon.la $(GTEST_LIBS)
test_shmem_tests_LDFLAGS = $(program_flags)
test_shmem_tests_SOURCES = \
    test/shmem/access_test.cpp \
    test/shmem/collectives_test.cpp \
    test/shmem/main.cpp \
    test/shmem/memory_test.cpp \
    test/shmem/shmem_test.hpp

test_system_tests_LDADD = $(GTEST_LIBS)
test_system_tests_SOURCES = \
    test/contrib/bfs_test.cpp \
    test/contrib/wordcount_test.cpp \
    test/system/build_once_test.cpp \
    test/system/experiments_test.cpp \
    test/system/faults_test.cpp \
    test/system/lifetime_test.cpp \
    test/system/networks_test.cpp \
    test/system/pacer_test.cpp \
    test/system/resources_test.cpp \
    test/system/settings_test.cpp \
    test/system/stalls_test.cpp \
    test/system/tasks_test.cpp \
    test/system/teams_test.cpp \
    test/tools/ab_test.cpp \
    test/tools/bench_test.cpp \
    test/tools/check_test.cpp \
    test/tools/debugging_test.cpp \
    test/tools/info_test.cpp \
    test/tools/output_test.cpp \
    test/tools/run_test.cpp \
    test/tools/stage_test.cpp \
    test/tools/tune_test.cpp \
    test/support/unit_main.cpp
test_system_tests_SOURCES += test/support/command.cpp
noinst_HEADERS = \
    test/support/built.hpp \
    test/support/command.hpp \
    test/support/configure.hpp \
    test/support/expectations.hpp \
    test/support/failure_printer.hpp \
    test/support/property.hpp \
    test/support/scratch.hpp

test_scenario_LDADD = libtenon.la
test_scenario_LDFLAGS = $(program_flags)
test_scenario_SOURCES = \
    test/programs/failure_scenarios.cpp \
    test/programs/fault_scenarios.cpp \
    test/programs/network_scenarios.cpp \
    test/programs/pacer_scenarios.cpp \
    test/programs/resource_scenarios.cpp \
    test/programs/scenario.cpp \
    test/programs/scenario.hpp \
    test/programs/stage_scenarios.cpp \
    test/programs/startup_scenarios.cpp \
    test/programs/task_scenarios.cpp \
    test/programs/team_scenarios.cpp

test_pmix_tool_LDADD = $(PMIX_LIBS)
test_pmix_tool_SOURCES = test/programs/pmix_tool.cpp

test_interpreter_LDADD = -ldl
test_interpreter_SOURCES = test/programs/interpreter.cpp

# Modules are built as a vendor would build them, without Libtool.
broken_barriers = bad_default lost_data lost_function misnamed new_descriptor no_entry no_test old_major unwilling \
    vendor_of_old
check_DATA = test/staged test/extension.so test/late_files.so test/stuck_pmix.so \
    $(patsubst %,test/modules/good/tenon_barrier_%.so,newer older slow vendor) \
    $(patsubst %,test/modules/good/tenon_transport_%.so,congested garbled plain postal strict tardy) \
    test/modules/good/tenon_coll_herald.so $(patsubst %,test/modules/faulty/tenon_coll_%.so,bytes large odd quitting) \
    $(patsubst %,test/modules/faulty/tenon_barrier_%.so,mute short) \
    $(patsubst %,test/modules/broken/tenon_barrier_%.so,$(broken_barriers)) \
    $(patsubst %,test/modules/planted/tenon_%.so,barrier_crashing barrier_hanging pacer_ragged rcache_stale) \
    test/modules/planted/tenon_scheduler_careless.so test/modules/faulty/tenon_transport_hasty.so \
    test/modules/offload/tenon_transport_card.so test/modules/offload/tenon_barrier_offload.so \
    $(patsubst %,test/modules/first/tenon_%_first.so,barrier coll pacer rcache scheduler transport)
CLEANFILES += $(check_DATA)

as_module = -shared -fPIC -DNAME='"$*"' -DFAULT_$* $< $(LDFLAGS) -o $@
c_module = $(AM_V_CC)$(MKDIR_P) $(@D) && $(CC) -I$(srcdir)/include $(AM_CFLAGS) $(CFLAGS) $(as_module)

test/modules/good/tenon_barrier_%.so: test/modules/barrier.c $(mca_HEADERS)
	$(c_module)
test/modules/broken/tenon_barrier_%.so: test/modules/barrier.c $(mca_HEADERS)
	$(c_module)
test/modules/good/tenon_transport_%.so: test/modules/transport.cpp $(mca_HEADERS)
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
test/modules/planted/tenon_barrier_%.so: test/modules/planted.c $(dist_template_DATA) $(mca_HEADERS)
	$(c_module) -I$(srcdir)
test/modules/planted/tenon_pacer_%.so: test/modules/planted.c $(dist_template_DATA) $(mca_HEADERS)
	$(c_module) -I$(srcdir)
test/modules/planted/tenon_rcache_%.so: test/modules/planted.c $(dist_template_DATA) $(mca_HEADERS)
	$(c_module) -I$(srcdir)
test/modules/planted/tenon_scheduler_%.so: test/modules/planted.c $(dist_template_DATA) $(mca_HEADERS)
	$(c_module) -I$(srcdir)

# From the first version of the plugin ABI, and nothing of today's.
test/modules/first/tenon_%_first.so: test/abi/1.0/modules/%.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(CC) -I$(srcdir)/test/abi/1.0 $(AM_CFLAGS) $(CFLAGS) -pthread -shared -fPIC $< $(LDFLAGS) -o $@

test/late_files.so test/stuck_pmix.so: test/%.so: test/programs/%.cpp
	$(AM_V_CXX)$(CXXCOMPILE) -U_FORTIFY_SOURCE -shared -fPIC $< $(LDFLAGS) -o $@
test/extension.so: test/programs/extension.cpp test/staged
	$(AM_V_CXX)$(CXXCOMPILE) -shared -fPIC $< $(LDFLAGS) -L'$(stage)$(libdir)' -ltenon -o $@

clean-local:
	rm -rf '$(stage)'
