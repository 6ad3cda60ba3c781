#include "base/api/mailbox_owner.hpp"

#include "base/api/team_hold.hpp"
#include "base/coll/arguments.hpp"

#include <tenon/error.hpp>
#include <tenon/mailbox.hpp>

#include <array>

namespace tenon {
namespace base {

MailboxOwner::MailboxOwner(std::shared_ptr<TeamHold> hold, MailboxState& state)
    : hold_(std::move(hold)), serial_(hold_->team().next_serial()), engine_(hold_->job().engine()), state_(state) {}

MailboxOwner::~MailboxOwner() {
    hold_->job().while_running([&] {
        MailboxTable& table = hold_->job().mailbox_table();
        table.close(state_);
        hold_->team().async_barrier().arrive(serial_, [&table, &state = state_] { table.retire(state); });
    });
}

// Termination detection by Mattern's four-counter method (Distributed Computing 2, 1987). Each "wave" is an allreduce
// of the numbers of messages sent and handled. If the number handled in one wave equals the number sent in the next,
// then no message was in flight or being handled between the two.
void MailboxOwner::drain() {
    TeamState& team = hold_->team();
    const TeamState::CallGuard guard(team, "drain");
    MailboxTable& table = team.mailbox_table();
    const Call call{.name = "drain", .count = serial_};
    for (std::uint64_t handled_by_last_wave = ~std::uint64_t{0};;) {
        table.flush_batches();
        engine_.poll_messages();
        engine_.wait({Activity::drain}, [&] { return !state_.outbox.is_stalled() && !table.has_unhandled(state_); });

        const std::uint64_t own_handled = state_.inbox.handled();
        table.flush_batches();
        const auto [sent, handled] = team.allreduce_sum(std::array{state_.outbox.posted(), own_handled}, call);
        if (sent == std::exchange(handled_by_last_wave, handled)) break;
    }
    team.fence_epoch();
    engine_.rethrow_deferred();
}

}  // namespace base

namespace detail {
namespace {

[[noreturn, gnu::noinline]] void throw_empty() {
    throw UsageError("this Mailbox is empty: it was moved from, or never made");
}

}  // namespace

[[gnu::flatten]] void MailboxHandle::send(int rank, std::span<const std::byte> message) const {
    if (static_cast<unsigned>(rank) >= view_.ranks) [[unlikely]] {
        if (!owner_) throw_empty();
        base::throw_rank_out_of_range(rank, view_.ranks);
    }
    owner_->send(rank, view_.thread == base::thread_identity() ? view_.lanes + rank : nullptr, message);
}

void MailboxHandle::drain() const {
    if (!owner_) throw_empty();
    owner_->drain();
}

}  // namespace detail
}  // namespace tenon
