// Team's calls: each checks its arguments, takes the team's turn, and ends with any exception of a handler's.
#include <tenon/team.hpp>

#include "base/messages/mailbox_owner.hpp"
#include "base/runtime/job.hpp"
#include "base/teams/team_state.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <functional>

namespace tenon {
namespace {

using Turn = base::TeamState::Turn;

void check_buffers(const char* call, std::span<const std::byte> input, std::span<std::byte> output,
                   std::size_t element) {
    if (input.size() != output.size()) {
        throw UsageError(fmt::format("{} has an input of {} elements and an output of {}", call, input.size() / element,
                                     output.size() / element));
    }
    const std::less<> before;
    if (input.data() != output.data() && before(input.data(), std::to_address(output.end())) &&
        before(output.data(), std::to_address(input.end()))) {
        throw UsageError(
            fmt::format("the input and output of {} overlap. They must be the same memory or apart", call));
    }
}

}  // namespace

void Team::barrier() {
    const Turn turn(*state_, "barrier");
    base::Job& job = state_->job();
    job.post_office().ship_batches();
    job.memory().flush_transports();
    state_->pass_barrier();
    job.engine().rethrow_deferred();
}

detail::Region Team::allocate_region(std::size_t count, detail::ElementType element, std::size_t alignment) {
    const Turn turn(*state_, "allocate");
    base::Job& job = state_->job();
    const base::Block block = base::allocate_block(*state_, count, element, alignment);
    auto allocation = std::make_shared<base::Allocation>(job.shared_from_this(), block, state_->next_serial());
    state_->seal();
    return {{.heaps = job.memory().mappings(),
             .offset = block.offset,
             .count = count,
             .ranks = static_cast<unsigned>(size_),
             .local = &job.heap().bytes()[block.offset]},
            std::move(allocation)};
}

detail::MailboxHandle Team::open_mailbox(std::unique_ptr<detail::MessageSink> sink, detail::ElementType element,
                                         bool is_sequence, const MailboxOptions& options) {
    const Turn turn(*state_, "mailbox");
    const base::Call call{.name = is_sequence ? "mailbox for sequences" : "mailbox", .count = 1, .element = element};
    state_->check_agreement(call);  // before a serial number is used up

    base::PostOffice& office = state_->job().post_office();
    base::MailboxState& mailbox = office.add(state_->next_serial(), std::move(sink), is_sequence, options.any_thread);
    auto owner = std::make_shared<base::MailboxOwner>(state_, mailbox);
    state_->seal();
    return {{.lanes = mailbox.outbox.lanes(), .thread = base::thread_identity(), .ranks = static_cast<unsigned>(size_)},
            std::move(owner)};
}

void Team::allreduce_bytes(std::span<const std::byte> input, std::span<std::byte> output,
                           const detail::Reducer& reducer) {
    check_buffers("allreduce", input, output, reducer.element.size);
    const Turn turn(*state_, "allreduce");
    state_->collectives().allreduce(input, output, reducer);
    state_->job().engine().rethrow_deferred();
}

void Team::broadcast_bytes(std::span<std::byte> data, detail::ElementType element, int root) {
    if (root < 0 || root >= size_) base::throw_rank_out_of_range(root, static_cast<unsigned>(size_));
    const Turn turn(*state_, "broadcast");
    state_->collectives().broadcast(data, element, root);
    state_->job().engine().rethrow_deferred();
}

void Team::alltoall_bytes(std::span<const std::byte> input, std::span<std::byte> output, detail::ElementType element) {
    check_buffers("alltoall", input, output, element.size);
    if (const std::size_t count = input.size() / element.size; count % static_cast<std::size_t>(size_) != 0) {
        throw UsageError(
            fmt::format("alltoall needs one equal block for each of {} ranks, and has {} elements", size_, count));
    }
    const Turn turn(*state_, "alltoall");
    state_->collectives().alltoall(input, output, element);
    state_->job().engine().rethrow_deferred();
}

}  // namespace tenon
