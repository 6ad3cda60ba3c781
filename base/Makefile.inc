nodist_libinternal_la_SOURCES += \
    unity/base/api.cpp \
    unity/base/staging.cpp \
    unity/base/runtime.cpp \
    unity/base/team.cpp \
    unity/base/health.cpp \
    unity/base/coll.cpp \
    unity/base/messages.cpp \
    unity/base/rma.cpp \
    unity/base/tasks.cpp \
    unity/base/progress.cpp \
    unity/base/node.cpp

# Small folders that use the same headers share a unit.
unit_base_messages = base/rpc/*.cpp base/mailbox/*.cpp
unit_base_tasks = base/tasks/*.cpp base/fibers/*.cpp
unit_base_progress = base/p2p/*.cpp base/progress/*.cpp
unit_base_node = base/node/*.cpp base/bootstrap/*.cpp base/topology/*.cpp base/config/*.cpp
