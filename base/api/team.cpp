// The methods of Team that create arrays, mailboxes and procedures, and its local queries.
#include <tenon/team.hpp>

#include "base/api/allocation.hpp"
#include "base/api/mailbox_owner.hpp"
#include "base/api/procedure_owner.hpp"
#include "base/api/team_hold.hpp"
#include "base/coll/arguments.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

namespace tenon {

using CallGuard = base::TeamState::CallGuard;

std::optional<int> Team::translate(int rank, const Team& other) const {
    const base::TeamState& team = state();
    base::check_rank(rank, size());
    if (&other.hold()->job() != &hold()->job()) throw UsageError("translate needs two teams of one Runtime");
    const int there = other.state().group().from_world(team.group().in_world(rank));
    return there < 0 ? std::nullopt : std::optional(there);
}

std::string Team::selected(std::string_view framework) const {
    if (std::optional<std::string> names = state().selected(framework)) return std::move(*names);
    throw UsageError(
        fmt::format("a team chooses its barrier, coll and pacer components, and none for {}", utils::quote(framework)));
}

detail::Region Team::allocate_region(std::size_t count, detail::ElementType element, std::size_t alignment) const {
    base::TeamState& team = state();
    const CallGuard guard(team, "allocate");
    detail::Region region = base::region_of(
        hold(), team.allocator().allocate(team, count, element, alignment, base::Heap::Use::array), count);
    team.fence_epoch();
    return region;
}

detail::MailboxHandle Team::open_mailbox(std::unique_ptr<detail::MessageSink> sink, detail::ElementType element,
                                         bool is_sequence, const MailboxOptions& options) const {
    base::TeamState& team = state();
    const CallGuard guard(team, "mailbox");
    const base::Call call{.name = is_sequence ? "mailbox for sequences" : "mailbox", .count = 1, .element = element};
    const std::uint64_t id =
        team.allreduce_max(std::array{rank() == 0 ? hold()->job().team_dispatcher().draw_id() : 0}, call)[0];

    base::MailboxState& mailbox =
        team.mailbox_table().add(team.team_epoch(), id, std::move(sink), is_sequence, options.any_thread);
    auto owner = std::make_shared<base::MailboxOwner>(hold(), mailbox);
    team.fence_epoch();
    return {
        {.lanes = mailbox.outbox.lanes(), .thread = base::thread_identity(), .ranks = static_cast<unsigned>(size())},
        std::move(owner)};
}

detail::ProcedureHandle Team::open_procedure(std::unique_ptr<detail::ProcedureBody> body,
                                             const std::type_info& signature, const ProcedureOptions& options) const {
    base::TeamState& team = state();
    const CallGuard guard(team, "procedure");
    const std::uint64_t id = base::agree_on_procedure(team, hold()->job().team_dispatcher(), signature);
    auto owner = std::make_shared<base::ProcedureOwner>(hold(), id, std::move(body), options.one_at_a_time);
    team.fence_epoch();
    return detail::ProcedureHandle(std::move(owner));
}

}  // namespace tenon
