bin_PROGRAMS += tenon
tenon_LDADD = libinternal.la
tenon_SOURCES = \
    tools/bench/bench.cpp \
    tools/bench/bench.hpp \
    tools/bench/benchmarks.cpp \
    tools/bench/benchmarks.hpp \
    tools/exit_status.hpp \
    tools/info/info.cpp \
    tools/info/info.hpp \
    tools/info/report.cpp \
    tools/info/report.hpp \
    tools/job_settings.cpp \
    tools/job_settings.hpp \
    tools/main.cpp \
    tools/run/output_forwarder.cpp \
    tools/run/output_forwarder.hpp \
    tools/run/pipe.hpp \
    tools/run/pmix_server.cpp \
    tools/run/pmix_server.hpp \
    tools/run/rank_process.cpp \
    tools/run/rank_process.hpp \
    tools/run/run.cpp \
    tools/run/run.hpp \
    tools/run/signal_inbox.hpp \
    tools/run/supervisor.cpp \
    tools/run/supervisor.hpp \
    tools/run/watchdog.cpp \
    tools/run/watchdog.hpp
