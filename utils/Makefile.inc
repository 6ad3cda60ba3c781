libinternal_la_SOURCES += \
    utils/at_scope_exit.hpp \
    utils/bytes.hpp \
    utils/doorbell.cpp \
    utils/doorbell.hpp \
    utils/environment.hpp \
    utils/errno_text.hpp \
    utils/file_descriptor.hpp \
    utils/free_ranges.cpp \
    utils/free_ranges.hpp \
    utils/hash.hpp \
    utils/host_name.hpp \
    utils/log.cpp \
    utils/log.hpp \
    utils/message_ring.hpp \
    utils/pages.hpp \
    utils/quiet_thread.hpp \
    utils/random_token.hpp \
    utils/routine.hpp \
    utils/shared_access.hpp \
    utils/spin_lock.hpp \
    utils/string_list.cpp \
    utils/string_list.hpp \
    utils/text.cpp \
    utils/text.hpp \
    utils/waiter.cpp \
    utils/waiter.hpp \
    utils/work_space.hpp
