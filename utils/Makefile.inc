libinternal_la_SOURCES += \
    utils/at_scope_exit.hpp \
    utils/biased_lock.cpp \
    utils/biased_lock.hpp \
    utils/bytes.hpp \
    utils/cpu_times.hpp \
    utils/crew.hpp \
    utils/doorbell.cpp \
    utils/doorbell.hpp \
    utils/environment.hpp \
    utils/errno_text.hpp \
    utils/file_descriptor.hpp \
    utils/free_ranges.cpp \
    utils/free_ranges.hpp \
    utils/hash.hpp \
    utils/host_name.hpp \
    utils/interfaces.cpp \
    utils/interfaces.hpp \
    utils/interval_tree.hpp \
    utils/listed.hpp \
    utils/log.cpp \
    utils/log.hpp \
    utils/mapping.hpp \
    utils/message_ring.hpp \
    utils/number_ranges.hpp \
    utils/output_file.cpp \
    utils/output_file.hpp \
    utils/override.hpp \
    utils/pages.hpp \
    utils/paired_test.cpp \
    utils/paired_test.hpp \
    utils/process_status.hpp \
    utils/quiet_thread.hpp \
    utils/random_token.hpp \
    utils/routine.hpp \
    utils/runner.hpp \
    utils/shared_access.hpp \
    utils/short_text.hpp \
    utils/spin_lock.hpp \
    utils/string_list.cpp \
    utils/string_list.hpp \
    utils/task_list.hpp \
    utils/text.cpp \
    utils/text.hpp \
    utils/waiter.cpp \
    utils/waiter.hpp \
    utils/words.hpp \
    utils/work_space.hpp

# What the transports for networks share. It is linked into each of them.
noinst_LTLIBRARIES += libnetwork.la
libnetwork_la_SOURCES = \
    utils/network/access.cpp \
    utils/network/access.hpp \
    utils/network/buffer_pool.hpp \
    utils/network/contacts.cpp \
    utils/network/contacts.hpp \
    utils/network/library.cpp \
    utils/network/library.hpp \
    utils/network/link.hpp \
    utils/network/post.cpp \
    utils/network/post.hpp \
    utils/network/transport.cpp \
    utils/network/transport.hpp \
    utils/interfaces.cpp \
    utils/string_list.cpp
