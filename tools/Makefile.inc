bin_PROGRAMS += tenon
tenon_LDADD = libcheck.la libinternal.la
tenon_SOURCES = \
    tools/bench/bench.cpp \
    tools/bench/bench.hpp \
    tools/bench/benchmarks.cpp \
    tools/bench/benchmarks.hpp \
    tools/bench/collectives.cpp \
    tools/bench/collectives.hpp \
    tools/bench/registrations.cpp \
    tools/bench/registrations.hpp \
    tools/bench/simulation.cpp \
    tools/bench/simulation.hpp \
    tools/bench/timing.hpp \
    tools/cache/cache.cpp \
    tools/cache/cache.hpp \
    tools/exit_status.hpp \
    tools/info/info.cpp \
    tools/info/info.hpp \
    tools/info/report.cpp \
    tools/info/report.hpp \
    tools/info/which.cpp \
    tools/info/which.hpp \
    tools/job_settings.cpp \
    tools/job_settings.hpp \
    tools/main.cpp \
    tools/ps/attachment.cpp \
    tools/ps/attachment.hpp \
    tools/ps/inquiry.cpp \
    tools/ps/inquiry.hpp \
    tools/ps/launchers.cpp \
    tools/ps/launchers.hpp \
    tools/ps/onlooker.cpp \
    tools/ps/onlooker.hpp \
    tools/ps/ps.cpp \
    tools/ps/ps.hpp \
    tools/run/connections.cpp \
    tools/run/connections.hpp \
    tools/run/debugger.cpp \
    tools/run/debugger.hpp \
    tools/run/exec_lists.hpp \
    tools/run/forwarding.cpp \
    tools/run/forwarding.hpp \
    tools/run/hand_over.cpp \
    tools/run/hand_over.hpp \
    tools/run/hosts.cpp \
    tools/run/hosts.hpp \
    tools/run/input_feeder.cpp \
    tools/run/input_feeder.hpp \
    tools/run/job_order.cpp \
    tools/run/job_order.hpp \
    tools/run/job_output.cpp \
    tools/run/job_output.hpp \
    tools/run/ledger.hpp \
    tools/run/line_style.cpp \
    tools/run/line_style.hpp \
    tools/run/local_job.cpp \
    tools/run/local_job.hpp \
    tools/run/output_forwarder.cpp \
    tools/run/output_forwarder.hpp \
    tools/run/pipe.hpp \
    tools/run/pmix_events.cpp \
    tools/run/pmix_events.hpp \
    tools/run/pmix_server.cpp \
    tools/run/pmix_server.hpp \
    tools/run/rank_process.cpp \
    tools/run/rank_process.hpp \
    tools/run/run.cpp \
    tools/run/run.hpp \
    tools/run/signal_inbox.hpp \
    tools/run/supervisor.cpp \
    tools/run/supervisor.hpp \
    tools/run/tool_desk.cpp \
    tools/run/tool_desk.hpp \
    tools/run/tool_queries.cpp \
    tools/run/tool_queries.hpp \
    tools/run/verdict.cpp \
    tools/run/verdict.hpp \
    tools/run/watchdog.cpp \
    tools/run/watchdog.hpp \
    tools/stage/progress_bar.hpp \
    tools/stage/stage.cpp \
    tools/stage/stage.hpp

# The conformance cases and the simulator, which the tests use too.
noinst_LTLIBRARIES += libcheck.la
libcheck_la_SOURCES = \
    tools/check/cluster.cpp \
    tools/check/cluster.hpp \
    tools/check/coll_case.cpp \
    tools/check/coll_case.hpp \
    tools/check/job_checks.cpp \
    tools/check/job_checks.hpp \
    tools/check/network.hpp \
    tools/check/scheduler_checks.cpp \
    tools/check/scheduler_checks.hpp \
    tools/check/simulated_checks.cpp \
    tools/check/simulated_checks.hpp \
    tools/check/simulated_rank.cpp \
    tools/check/simulator.cpp \
    tools/check/simulator.hpp \
    tools/check/transport_checks.cpp \
    tools/check/transport_checks.hpp

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = contrib/packaging/completions/tenon

templatedir = $(pkgdatadir)/templates
dist_template_DATA = \
    tools/scaffold/templates/Makefile.template \
    tools/scaffold/templates/barrier.c \
    tools/scaffold/templates/barrier.cpp \
    tools/scaffold/templates/coll.c \
    tools/scaffold/templates/coll.cpp \
    tools/scaffold/templates/pacer.c \
    tools/scaffold/templates/pacer.cpp \
    tools/scaffold/templates/rcache.c \
    tools/scaffold/templates/rcache.cpp \
    tools/scaffold/templates/scheduler.c \
    tools/scaffold/templates/scheduler.cpp \
    tools/scaffold/templates/transport.c \
    tools/scaffold/templates/transport.cpp
