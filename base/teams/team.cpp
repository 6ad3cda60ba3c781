// The calls of Team that make arrays, mailboxes and procedures, or only answer a question.
#include <tenon/team.hpp>

#include "base/collectives/arguments.hpp"
#include "base/messages/mailbox_owner.hpp"
#include "base/procedures/procedure_owner.hpp"
#include "base/teams/team_hold.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

namespace tenon {

using Turn = base::TeamState::Turn;

std::optional<int> Team::translate(int rank, const Team& other) const {
    const base::TeamState& team = state();
    base::check_rank(rank, size());
    if (&other.state().job() != &team.job()) throw UsageError("translate needs two teams of one Runtime");
    const int there = other.state().members().from_world(team.members().in_world(rank));
    return there < 0 ? std::nullopt : std::optional(there);
}

std::string Team::selected(std::string_view framework) const {
    if (std::optional<std::string> names = state().selected(framework)) return std::move(*names);
    throw UsageError(
        fmt::format("a team chooses its barrier, coll and pacer components, and none for {}", utils::quote(framework)));
}

detail::Region Team::allocate_region(std::size_t count, detail::ElementType element, std::size_t alignment) const {
    base::TeamState& team = state();
    const Turn turn(team, "allocate");
    detail::Region region = base::region_of(hold(), base::allocate_block(team, count, element, alignment), count);
    team.seal();
    return region;
}

detail::MailboxHandle Team::open_mailbox(std::unique_ptr<detail::MessageSink> sink, detail::ElementType element,
                                         bool is_sequence, const MailboxOptions& options) const {
    base::TeamState& team = state();
    const Turn turn(team, "mailbox");
    const base::Call call{.name = is_sequence ? "mailbox for sequences" : "mailbox", .count = 1, .element = element};
    const std::uint64_t id = team.highest(std::array{rank() == 0 ? team.job().switchboard().draw_id() : 0}, call)[0];

    base::MailboxState& mailbox =
        team.job().post_office().add(team.circle(), id, std::move(sink), is_sequence, options.any_thread);
    auto owner = std::make_shared<base::MailboxOwner>(hold(), mailbox);
    team.seal();
    return {
        {.lanes = mailbox.outbox.lanes(), .thread = base::thread_identity(), .ranks = static_cast<unsigned>(size())},
        std::move(owner)};
}

detail::ProcedureHandle Team::open_procedure(std::unique_ptr<detail::ProcedureBody> body,
                                             const std::type_info& signature, const ProcedureOptions& options) const {
    base::TeamState& team = state();
    const Turn turn(team, "procedure");
    const std::uint64_t id = base::agree_on_procedure(team, signature);
    auto owner = std::make_shared<base::ProcedureOwner>(hold(), id, std::move(body), options.one_at_a_time);
    team.seal();
    return detail::ProcedureHandle(std::move(owner));
}

}  // namespace tenon
