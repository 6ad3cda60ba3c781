#include "bindings/mpi/recorded_call.hpp"

namespace tenon::guest {
namespace {

using framework::RecorderPool;

// A recorder takes 7 KiB, and a program may have thousands of communicators that it hardly uses.
constexpr std::uint64_t calls_before_own_recorder = 100;

framework::Operation recorded_operation(Collective collective) {
    if (collective == Collective::gatherv) return framework::gatherv_operation;
    return collective == Collective::scatterv ? framework::scatterv_operation : info_of(collective).operation;
}

// Only a predefined type is looked at. Asking the MPI about another would be slow, and the handle may be invalid.
std::size_t size_of_block(const Session& session, const Buffer& block) {
    const Predefined::Entry* const type = block.count > 0 ? session.datatypes().predefined().find(block.type) : nullptr;
    return type == nullptr ? 0 : static_cast<std::size_t>(block.count) * type->type.size;
}

// The call must have succeeded, so that the communicator is valid.
std::size_t blocks_in_input(const LeftCall& call) {
    int ranks = 1;
    if (call.collective == Collective::alltoall || call.collective == Collective::reduce_scatter_block)
        PMPI_Comm_size(call.comm, &ranks);
    return static_cast<std::size_t>(ranks);
}

[[gnu::noinline]] RecorderPool::Loan borrow_recorder(const Session& session, Reason reason) {
    const bool is_chosen = reason == Reason::by_priority || reason == Reason::by_list || reason == Reason::by_rule;
    return session.recorders()->borrow(
        is_chosen ? RecorderPool::Taker::mpi_by_choice : RecorderPool::Taker::mpi_by_need, text_of(reason));
}

}  // namespace

int call_and_record(Session& session, const LeftCall& call, Communicator* entry, Reason reason,
                    detail::FunctionRef<int()> native_call) {
    RecorderPool::Loan for_one_call;
    const bool is_rarely_used = entry == nullptr || ++entry->recorded_calls <= calls_before_own_recorder;
    RecorderPool::Loan& recorder = is_rarely_used ? for_one_call : entry->recorders[static_cast<std::size_t>(reason)];
    if (!recorder) [[unlikely]] {
        recorder = borrow_recorder(session, reason);
        if (!recorder) return native_call();
    }
    const std::size_t size = size_of_block(session, call.block);
    recorder->begin(recorded_operation(call.collective),
                    size == 0 ? framework::no_size : framework::size_class_of(size), 0);
    const int status = native_call();
    if (status != MPI_SUCCESS) return status;
    recorder->end();
    recorder->count(size * blocks_in_input(call));
    return status;
}

}  // namespace tenon::guest
