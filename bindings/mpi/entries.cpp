// The functions that take the place of the MPI's. `Count` and `Offset` are int, or else MPI_Count and MPI_Aint for a
// call's large-count form.
#include "bindings/mpi/dispatch.hpp"
#include "bindings/mpi/preload/report.h"

#include <type_traits>

namespace tenon::guest::entries {
namespace {

template <class Count>
tenon_mpi_function form(tenon_mpi_function plain, tenon_mpi_function large) {
    return std::is_same_v<Count, int> ? plain : large;
}

CallCache::Key key_of(Collective collective, const Buffer& send, const Buffer& receive, int root) {
    return {send.address, receive.address, send.count, receive.count, send.type, receive.type, {}, root, collective};
}

CallCache::Key key_of(Collective collective, const void* send, const Buffer& receive, MPI_Op operation, int root) {
    return {send, receive.address, 0, receive.count, {}, receive.type, operation, root, collective};
}

// NOLINTBEGIN(readability-identifier-naming): they have the MPI's names

int Barrier(MPI_Comm comm) {
    return dispatch_to_team(
        Collective::barrier, comm, [=] { return call(native.Barrier, comm); },
        [](Team& team) { return team.barrier(); });
}

int Comm_free(MPI_Comm* comm) {
    return Session::running == nullptr ? call(native.Comm_free, comm) : Session::running->free(native.Comm_free, comm);
}

int Comm_disconnect(MPI_Comm* comm) {
    return Session::running == nullptr ? call(native.Comm_disconnect, comm)
                                       : Session::running->free(native.Comm_disconnect, comm);
}

template <class Count, class Offset>
int Bcast(void* buffer, Count count, MPI_Datatype type, int root, MPI_Comm comm) {
    const auto native_call = [=] {
        return call(form<Count>(native.Bcast, native.Bcast_c), buffer, count, type, root, comm);
    };
    return dispatch(key_of(Collective::broadcast, nullptr, {buffer, count, type}, {}, root), comm, native_call);
}

template <class Count, class Offset>
int Gather(const void* send, Count send_count, MPI_Datatype send_type, void* receive, Count receive_count,
           MPI_Datatype receive_type, int root, MPI_Comm comm) {
    const auto native_call = [=] {
        return call(form<Count>(native.Gather, native.Gather_c), send, send_count, send_type, receive, receive_count,
                    receive_type, root, comm);
    };
    return dispatch(
        key_of(Collective::gather, {send, send_count, send_type}, {receive, receive_count, receive_type}, root), comm,
        native_call);
}

template <class Count, class Offset>
int Gatherv(const void* send, Count send_count, MPI_Datatype send_type, void* receive, const Count* receive_counts,
            const Offset* receive_offsets, MPI_Datatype receive_type, int root, MPI_Comm comm) {
    const auto native_call = [=] {
        return call(form<Count>(native.Gatherv, native.Gatherv_c), send, send_count, send_type, receive, receive_counts,
                    receive_offsets, receive_type, root, comm);
    };
    const auto describe = [&](Arguments& arguments) {
        return arguments.unequal_blocks(Collective::gatherv, {send, send_count, send_type},
                                        {receive, receive_counts, receive_offsets, receive_type}, root);
    };
    return dispatch(Collective::gatherv, comm, native_call, describe);
}

template <class Count, class Offset>
int Scatter(const void* send, Count send_count, MPI_Datatype send_type, void* receive, Count receive_count,
            MPI_Datatype receive_type, int root, MPI_Comm comm) {
    const auto native_call = [=] {
        return call(form<Count>(native.Scatter, native.Scatter_c), send, send_count, send_type, receive, receive_count,
                    receive_type, root, comm);
    };
    return dispatch(
        key_of(Collective::scatter, {send, send_count, send_type}, {receive, receive_count, receive_type}, root), comm,
        native_call);
}

template <class Count, class Offset>
int Scatterv(const void* send, const Count* send_counts, const Offset* send_offsets, MPI_Datatype send_type,
             void* receive, Count receive_count, MPI_Datatype receive_type, int root, MPI_Comm comm) {
    const auto native_call = [=] {
        return call(form<Count>(native.Scatterv, native.Scatterv_c), send, send_counts, send_offsets, send_type,
                    receive, receive_count, receive_type, root, comm);
    };
    const auto describe = [&](Arguments& arguments) {
        return arguments.unequal_blocks(Collective::scatterv, {receive, receive_count, receive_type},
                                        {send, send_counts, send_offsets, send_type}, root);
    };
    return dispatch(Collective::scatterv, comm, native_call, describe);
}

template <class Count, class Offset>
int Allgather(const void* send, Count send_count, MPI_Datatype send_type, void* receive, Count receive_count,
              MPI_Datatype receive_type, MPI_Comm comm) {
    const auto native_call = [=] {
        return call(form<Count>(native.Allgather, native.Allgather_c), send, send_count, send_type, receive,
                    receive_count, receive_type, comm);
    };
    return dispatch(
        key_of(Collective::allgather, {send, send_count, send_type}, {receive, receive_count, receive_type}, 0), comm,
        native_call);
}

template <class Count, class Offset>
int Allgatherv(const void* send, Count send_count, MPI_Datatype send_type, void* receive, const Count* receive_counts,
               const Offset* receive_offsets, MPI_Datatype receive_type, MPI_Comm comm) {
    const auto native_call = [=] {
        return call(form<Count>(native.Allgatherv, native.Allgatherv_c), send, send_count, send_type, receive,
                    receive_counts, receive_offsets, receive_type, comm);
    };
    const auto describe = [&](Arguments& arguments) {
        return arguments.unequal_blocks(Collective::allgatherv, {send, send_count, send_type},
                                        {receive, receive_counts, receive_offsets, receive_type}, 0);
    };
    return dispatch(Collective::allgatherv, comm, native_call, describe);
}

template <class Count, class Offset>
int Alltoall(const void* send, Count send_count, MPI_Datatype send_type, void* receive, Count receive_count,
             MPI_Datatype receive_type, MPI_Comm comm) {
    const auto native_call = [=] {
        return call(form<Count>(native.Alltoall, native.Alltoall_c), send, send_count, send_type, receive,
                    receive_count, receive_type, comm);
    };
    return dispatch(
        key_of(Collective::alltoall, {send, send_count, send_type}, {receive, receive_count, receive_type}, 0), comm,
        native_call);
}

template <class Count, class Offset>
int Alltoallv(const void* send, const Count* send_counts, const Offset* send_offsets, MPI_Datatype send_type,
              void* receive, const Count* receive_counts, const Offset* receive_offsets, MPI_Datatype receive_type,
              MPI_Comm comm) {
    const auto native_call = [=] {
        return call(form<Count>(native.Alltoallv, native.Alltoallv_c), send, send_counts, send_offsets, send_type,
                    receive, receive_counts, receive_offsets, receive_type, comm);
    };
    const auto describe = [&](Arguments& arguments) {
        return arguments.unequal_alltoall(Collective::alltoallv, {send, send_counts, send_offsets, send_type},
                                          {receive, receive_counts, receive_offsets, receive_type});
    };
    return dispatch(Collective::alltoallv, comm, native_call, describe);
}

template <class Count, class Offset>
int Alltoallw(const void* send, const Count* send_counts, const Offset* send_offsets, const MPI_Datatype* send_types,
              void* receive, const Count* receive_counts, const Offset* receive_offsets,
              const MPI_Datatype* receive_types, MPI_Comm comm) {
    const auto native_call = [=] {
        return call(form<Count>(native.Alltoallw, native.Alltoallw_c), send, send_counts, send_offsets, send_types,
                    receive, receive_counts, receive_offsets, receive_types, comm);
    };
    const auto describe = [&](Arguments& arguments) {
        return arguments.unequal_alltoall(Collective::alltoallw, {send, send_counts, send_offsets, {}, send_types},
                                          {receive, receive_counts, receive_offsets, {}, receive_types});
    };
    return dispatch(Collective::alltoallw, comm, native_call, describe);
}

template <class Count, class Offset>
int Reduce(const void* send, void* receive, Count count, MPI_Datatype type, MPI_Op operation, int root, MPI_Comm comm) {
    const auto native_call = [=] {
        return call(form<Count>(native.Reduce, native.Reduce_c), send, receive, count, type, operation, root, comm);
    };
    return dispatch(key_of(Collective::reduce, send, {receive, count, type}, operation, root), comm, native_call);
}

template <class Count, class Offset>
int Allreduce(const void* send, void* receive, Count count, MPI_Datatype type, MPI_Op operation, MPI_Comm comm) {
    const auto native_call = [=] {
        return call(form<Count>(native.Allreduce, native.Allreduce_c), send, receive, count, type, operation, comm);
    };
    return dispatch(key_of(Collective::allreduce, send, {receive, count, type}, operation, 0), comm, native_call);
}

template <class Count, class Offset>
int Reduce_scatter(const void* send, void* receive, const Count* counts, MPI_Datatype type, MPI_Op operation,
                   MPI_Comm comm) {
    const auto native_call = [=] {
        return call(form<Count>(native.Reduce_scatter, native.Reduce_scatter_c), send, receive, counts, type, operation,
                    comm);
    };
    const auto describe = [&](Arguments& arguments) {
        return arguments.reduce_scatter(send, receive, counts, type, operation);
    };
    return dispatch(Collective::reduce_scatter, comm, native_call, describe);
}

template <class Count, class Offset>
int Reduce_scatter_block(const void* send, void* receive, Count count, MPI_Datatype type, MPI_Op operation,
                         MPI_Comm comm) {
    const auto native_call = [=] {
        return call(form<Count>(native.Reduce_scatter_block, native.Reduce_scatter_block_c), send, receive, count, type,
                    operation, comm);
    };
    return dispatch(key_of(Collective::reduce_scatter_block, send, {receive, count, type}, operation, 0), comm,
                    native_call);
}

template <class Count, class Offset>
int Scan(const void* send, void* receive, Count count, MPI_Datatype type, MPI_Op operation, MPI_Comm comm) {
    const auto native_call = [=] {
        return call(form<Count>(native.Scan, native.Scan_c), send, receive, count, type, operation, comm);
    };
    return dispatch(key_of(Collective::scan, send, {receive, count, type}, operation, 0), comm, native_call);
}

template <class Count, class Offset>
int Exscan(const void* send, void* receive, Count count, MPI_Datatype type, MPI_Op operation, MPI_Comm comm) {
    const auto native_call = [=] {
        return call(form<Count>(native.Exscan, native.Exscan_c), send, receive, count, type, operation, comm);
    };
    return dispatch(key_of(Collective::exscan, send, {receive, count, type}, operation, 0), comm, native_call);
}

// NOLINTEND(readability-identifier-naming)

void fill(tenon_mpi_calls& taken) {
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is a template
#define TENON_TAKE_COUNTED(name, arguments)                            \
    taken.name = reinterpret_cast<tenon_mpi_function>(name<int, int>); \
    taken.name##_c = reinterpret_cast<tenon_mpi_function>(name<MPI_Count, MPI_Aint>);
// NOLINTEND(bugprone-macro-parentheses)
#define TENON_TAKE_PLAIN(name, arguments) taken.name = reinterpret_cast<tenon_mpi_function>(name);
    TENON_MPI_COUNTED_CALLS(TENON_TAKE_COUNTED)
    TENON_MPI_PLAIN_CALLS(TENON_TAKE_PLAIN)
}

}  // namespace
}  // namespace tenon::guest::entries

// An exception here means that the MPI itself has failed, or cannot spare a few bytes. The ranks could not agree on
// more.
extern "C" [[gnu::visibility("default")]] int tenon_mpi_start(const tenon_mpi_calls* native, tenon_mpi_calls* taken) {
    using namespace tenon::guest;
    try {
        tenon::guest::native = *native;
        Session::start();
    } catch (const std::exception& error) {
        report(error.what());
        await_delivery_of_reports();
        PMPI_Abort(MPI_COMM_WORLD, 1);
    }
    if (Session::running == nullptr) return 0;
    entries::fill(*taken);
    return 1;
}
