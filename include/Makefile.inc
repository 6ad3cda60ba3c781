apidir = $(includedir)/tenon
api_HEADERS = \
    include/tenon/build_once.hpp \
    include/tenon/codec.hpp \
    include/tenon/collectives.hpp \
    include/tenon/error.hpp \
    include/tenon/export.hpp \
    include/tenon/future.hpp \
    include/tenon/gathering.hpp \
    include/tenon/half.hpp \
    include/tenon/layout.hpp \
    include/tenon/mailbox.hpp \
    include/tenon/mpi.hpp \
    include/tenon/mutex.hpp \
    include/tenon/procedure.hpp \
    include/tenon/reduction.hpp \
    include/tenon/runtime.hpp \
    include/tenon/status.hpp \
    include/tenon/symmetric.hpp \
    include/tenon/team.hpp \
    include/tenon/tenon.hpp \
    include/tenon/when_all.hpp

detaildir = $(apidir)/detail
detail_HEADERS = \
    include/tenon/detail/binding.hpp \
    include/tenon/detail/function_ref.hpp \
    include/tenon/detail/future_state.hpp \
    include/tenon/detail/lane.hpp \
    include/tenon/detail/message_buffer.hpp \
    include/tenon/detail/message_sink.hpp \
    include/tenon/detail/object_request.hpp \
    include/tenon/detail/procedure_body.hpp \
    include/tenon/detail/promise.hpp \
    include/tenon/detail/ranges.hpp \
    include/tenon/detail/reducer.hpp \
    include/tenon/detail/region.hpp \
    include/tenon/detail/request.hpp \
    include/tenon/detail/spin.hpp \
    include/tenon/detail/task_state.hpp \
    include/tenon/detail/wait_monitor.hpp

mcadir = $(apidir)/mca
mca_HEADERS = \
    include/tenon/mca/adapter.hpp \
    include/tenon/mca/barrier.h \
    include/tenon/mca/barrier.hpp \
    include/tenon/mca/coll.h \
    include/tenon/mca/coll.hpp \
    include/tenon/mca/component.h \
    include/tenon/mca/copy.h \
    include/tenon/mca/host.h \
    include/tenon/mca/pacer.h \
    include/tenon/mca/pacer.hpp \
    include/tenon/mca/parameter.h \
    include/tenon/mca/rcache.h \
    include/tenon/mca/rcache.hpp \
    include/tenon/mca/scheduler.h \
    include/tenon/mca/scheduler.hpp \
    include/tenon/mca/table.h \
    include/tenon/mca/team.h \
    include/tenon/mca/team.hpp \
    include/tenon/mca/transport.h \
    include/tenon/mca/transport.hpp

# In a folder of their own, so that they stand beside another implementation's.
shmemdir = $(apidir)/shmem
shmem_HEADERS = include/tenon/shmem/pshmem.h include/tenon/shmem/shmem.h include/tenon/shmem/shmemx.h
mppdir = $(shmemdir)/mpp
mpp_HEADERS = include/tenon/shmem/mpp/pshmem.h include/tenon/shmem/mpp/shmem.h include/tenon/shmem/mpp/shmemx.h
shmemdetaildir = $(detaildir)/shmem
shmemdetail_HEADERS = \
    include/tenon/detail/shmem/constants.h \
    include/tenon/detail/shmem/generics.h \
    include/tenon/detail/shmem/hide_macros.h \
    include/tenon/detail/shmem/inline.h \
    include/tenon/detail/shmem/older_cxx.h \
    include/tenon/detail/shmem/routines.h \
    include/tenon/detail/shmem/types.h \
    include/tenon/detail/shmem/windows.h
