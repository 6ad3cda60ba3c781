libinternal_la_SOURCES += \
    framework/barrier/barrier.cpp \
    framework/barrier/barrier.hpp \
    framework/catalog.cpp \
    framework/catalog.hpp \
    framework/component.cpp \
    framework/component.hpp \
    framework/configuration.cpp \
    framework/configuration.hpp \
    framework/filter.cpp \
    framework/filter.hpp \
    framework/framework.cpp \
    framework/framework.hpp \
    framework/host.cpp \
    framework/host.hpp \
    framework/job_services.hpp \
    framework/module.cpp \
    framework/module.hpp \
    framework/rcache/rcache.cpp \
    framework/rcache/rcache.hpp \
    framework/scheduler/scheduler.cpp \
    framework/scheduler/scheduler.hpp \
    framework/selection.cpp \
    framework/selection.hpp \
    framework/transport/transport.cpp \
    framework/transport/transport.hpp
