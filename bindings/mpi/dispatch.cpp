#include "bindings/mpi/dispatch.hpp"

#include "bindings/mpi/preload/report.h"
#include "bindings/mpi/recorded_call.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace tenon::guest {
namespace {

int raise_error(MPI_Comm comm, int code, const std::string& message) {
    report(message);
    await_delivery_of_reports();
    PMPI_Comm_call_errhandler(comm, code);
    return code;
}

/// Whether the MPI has rejected a call's arguments, and so not begun it.
bool is_refusal(int status) {
    constexpr std::array classes = {MPI_ERR_ARG, MPI_ERR_BUFFER, MPI_ERR_COMM, MPI_ERR_COUNT,
                                    MPI_ERR_OP,  MPI_ERR_RANK,   MPI_ERR_ROOT, MPI_ERR_TYPE};
    int its_class = MPI_ERR_ARG;
    PMPI_Error_class(status, &its_class);
    return std::ranges::count(classes, its_class) != 0;
}

}  // namespace

// The MPI has checked the communicator and the arguments by the time that Tenon looks at them. A call that it rejects
// is not counted, since the other ranks may not have made it.
[[gnu::noinline]] int call_without_team(Session& session, Collective collective, MPI_Comm comm, Communicator* entry,
                                        NativeCall native_call, const Buffer& block) {
    const int status = session.recorders() == nullptr
                           ? native_call()
                           : call_and_record(session, {collective, comm, block}, entry,
                                             entry == nullptr ? Reason::no_team_yet : entry->reason, native_call);
    if (status != MPI_SUCCESS && is_refusal(status)) {
        session.count_left(collective, Reason::invalid);
        return status;
    }
    try {
        const bool has_size =
            synchronises(collective) && block.count > 0 && (entry == nullptr || entry->reason == Reason::no_team_yet);
        const std::optional<Type> type = has_size ? session.datatypes().inspect(block.type) : std::nullopt;
        const std::size_t size = type ? static_cast<std::size_t>(block.count) * type->size : 0;
        session.count_left(collective, session.note_call(comm, entry, collective, size));
        return status;
    } catch (const std::exception& error) {
        return raise_error(comm, MPI_ERR_INTERN,
                           fmt::format("after {}: {}", info_of(collective).name.text, error.what()));
    }
}

[[gnu::noinline, gnu::flatten]] Team::Outcome make_new_call(Team& team, const CallCache::Key& key) {
    const Buffer receive{key.receive, key.count, key.type};
    Arguments& arguments = team.arguments();
    Reason reason = Reason::absent;
    switch (key.collective) {
        case Collective::broadcast: reason = arguments.broadcast(receive, key.root); break;
        case Collective::gather:
        case Collective::scatter:
        case Collective::allgather:
        case Collective::alltoall:
            reason = arguments.blocks(key.collective, {key.send, key.send_count, key.send_type}, receive, key.root);
            break;
        default: reason = arguments.reduction(key.collective, key.send, receive, key.operation, key.root);
    }
    return reason == Reason::absent ? team.make_call(&key) : Team::Outcome{reason};
}

[[gnu::noinline]] int leave_to_mpi(Session& session, Collective collective, Communicator& entry, Team::Outcome outcome,
                                   NativeCall native_call, const Buffer& block) {
    session.count_left(collective, outcome.reason);
    const auto make_call = [&] {
        if (session.recorders() == nullptr) return native_call();
        return call_and_record(session, {collective, entry.handle.load(std::memory_order_relaxed), block}, &entry,
                               outcome.reason, native_call);
    };
    if (outcome.meter == nullptr) return make_call();
    const std::size_t bytes = collective == Collective::barrier ? 0 : entry.team->metered_bytes();
    const auto start = framework::Meter::Clock::now();
    const int status = make_call();
    outcome.meter->add(info_of(collective).operation, bytes, framework::Meter::Clock::now() - start);
    return status;
}

[[gnu::cold]] int recover(Session& session, Collective collective, MPI_Comm comm, Communicator& entry,
                          NativeCall native_call) {
    int code = MPI_ERR_OTHER;
    std::string message;
    try {
        throw;
    } catch (const HandedBack& cause) {
        session.hand_back(entry, cause.reason, entry.team->rank() == 0 ? cause.what() : "");
        session.count_left(collective, cause.reason);
        return native_call();
    } catch (const UsageError& error) {
        code = MPI_ERR_NOT_SAME;
        message = error.what();
    } catch (const OutOfMemory& error) {
        code = MPI_ERR_NO_MEM;
        message = error.what();
    } catch (const std::exception& error) {
        message = error.what();
    }
    session.hand_back(entry, Reason::failure, "");
    return raise_error(comm, code, message);
}

}  // namespace tenon::guest
