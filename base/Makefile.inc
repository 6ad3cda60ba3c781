# In the order of .ci/check-layers: a folder includes only those that follow it.
nodist_libinternal_la_SOURCES += \
    unity/base/api.cpp \
    unity/base/staging.cpp \
    unity/base/runtime.cpp \
    unity/base/team.cpp \
    unity/base/health.cpp \
    unity/base/coll.cpp \
    unity/base/rpc.cpp \
    unity/base/mailbox.cpp \
    unity/base/rma.cpp \
    unity/base/tasks.cpp \
    unity/base/p2p.cpp \
    unity/base/progress.cpp \
    unity/base/node.cpp \
    unity/base/bootstrap.cpp \
    unity/base/topology.cpp \
    unity/base/config.cpp
