#include "base/health/stall_report.hpp"

#include "mca_params/values.hpp"
#include "utils/number_ranges.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

namespace tenon::base {
namespace {

constexpr std::size_t most_groups = 6;

using ByRank = std::map<int, const RankStatus*>;

ByRank index_of(std::span<const RankStatus> statuses) {
    ByRank by_rank;
    for (const RankStatus& one : statuses) by_rank[one.rank] = &one;
    return by_rank;
}

std::string state_of(const RankStatus* rank) {
    if (rank == nullptr) return "unknown, since no answer came from that host";
    if (rank->state == RankStatus::State::stopped) return "stopped, by a signal or a debugger";
    if (rank->state == RankStatus::State::starting) return "before or in Tenon's start-up";
    if (rank->state == RankStatus::State::gone) return "shut down";
    return rank->activity == Activity::none ? "not waiting in Tenon" : "waiting in " + rank->wait();
}

std::vector<int> in_world(const Group& group) {
    std::vector<int> ranks;
    ranks.reserve(static_cast<std::size_t>(group.size()));
    for (int rank = 0; rank < group.size(); ++rank) ranks.push_back(group.in_world(rank));
    std::ranges::sort(ranks);
    return ranks;
}

std::string describe_missing(const UnfinishedCall& call, std::span<const RankStatus> statuses,
                             const std::function<std::string(int)>& host_of) {
    if (!call.lacking.empty()) return call.lacking + describe_ranks(in_world(*call.group), statuses, host_of);
    ByRank by_rank = index_of(statuses);
    std::vector<int> missing;
    std::vector<int> to_describe;
    for (const int rank : in_world(*call.group)) {
        const RankStatus* const seen = by_rank[rank];
        const bool is_missing = seen != nullptr && !seen->has_arrived({call.team, call.call});
        if (is_missing) missing.push_back(rank);
        if (is_missing || seen == nullptr || seen->state == RankStatus::State::stopped) to_describe.push_back(rank);
    }
    const std::string summary = missing.empty() ? "No rank is known to be missing."
                                                : fmt::format("Not arrived: {}.", utils::name_ranks(missing));
    return summary + describe_ranks(to_describe, statuses, host_of);
}

/// Whether that rank has polled for much of the stall, and has not been held up since. A wait that sleeps polls every
/// 100 ms.
bool keeps_polling(const RankStatus& rank, const Stall& stall) {
    const std::chrono::nanoseconds half = stall.limit / 2;
    return rank.wait_info.waited >= half &&
           rank.since_poll < std::max<std::chrono::nanoseconds>(half, std::chrono::milliseconds(250));
}

/// Whether that rank has kept Tenon's work going for much of the stall, or has left it in good order.
bool does_its_part(const RankStatus* rank, const Stall& stall) {
    if (rank == nullptr || rank->state != RankStatus::State::running)
        return rank != nullptr && rank->state == RankStatus::State::gone;
    return rank->activity != Activity::none && keeps_polling(*rank, stall);
}

// A line on a rank that is inside the stalled call, and yet does not poll. Whose code holds it cannot be told.
std::string name_held_rank(const Stall& stall, std::span<const RankStatus> statuses) {
    if (stall.call == nullptr || stall.call->components.empty()) return {};
    for (const auto& [rank, status] : index_of(statuses)) {
        if (status->state != RankStatus::State::running || status->activity == Activity::none ||
            does_its_part(status, stall) || !std::ranges::binary_search(in_world(*stall.call->group), rank))
            continue;
        return fmt::format(
            "\n  Rank {} is in a call of Tenon's, but is hardly polling. It came late, or is held in a handler, a task "
            "or a reduction function of the program's, or else inside {}.",
            rank, stall.call->components);
    }
    return {};
}

// A line that names the components, if the program cannot be the cause. Ranks that had made different calls would have
// been told so long ago.
std::string name_suspects(const Stall& stall, std::span<const RankStatus> statuses) {
    if (stall.transports.empty()) return {};
    ByRank by_rank = index_of(statuses);
    const Group world(stall.rank, stall.ranks);
    const auto is_in_transport = [&](const RankStatus& one) {
        return one.activity == Activity::transfer && keeps_polling(one, stall);
    };
    if (std::ranges::any_of(statuses, is_in_transport)) {
        const auto is_awake = [&](int rank) {
            return by_rank[rank] != nullptr && by_rank[rank]->state == RankStatus::State::running;
        };
        if (!std::ranges::all_of(in_world(world), is_awake)) return {};
        return fmt::format(
            "\n  All ranks are running. Unless the network is that slow, the fault is in {}. Contract: "
            "transport.h, tenon_completion: `done` is called once for an operation that is pending",
            stall.transports);
    }
    const auto have_all_begun = [&](const Group& group, WaitInfo::Arrival call) {
        return std::ranges::all_of(in_world(group), [&](int rank) {
            return does_its_part(by_rank[rank], stall) && by_rank[rank]->has_arrived(call);
        });
    };
    const auto blame = [&](const std::string& call, std::string_view components) {
        return fmt::format(
            "\n  All ranks have made {}, and alike. Unless it is that slow, the fault is in {}, or else in {}. "
            "Contract: barrier.h and coll.h, test: a call that all ranks have begun ends",
            call, components, stall.transports);
    };
    if (stall.call != nullptr && have_all_begun(*stall.call->group, {stall.call->team, stall.call->call}))
        return stall.call->components.empty() ? "" : blame("this call", stall.call->components);

    // This rank may wait for one that is caught in a call which has ended here.
    for (const auto& [rank, status] : index_of(statuses)) {
        const WaitInfo::Pending& pending = status->wait_info.pending;
        if (pending.components.view().empty()) continue;
        const bool is_own_team = stall.call != nullptr && stall.call->team == pending.call.team &&
                                 std::ranges::binary_search(in_world(*stall.call->group), rank);
        if (!is_own_team && std::cmp_not_equal(pending.team_size, stall.ranks)) continue;
        if (have_all_begun(is_own_team ? *stall.call->group : world, pending.call))
            return blame(fmt::format("the call in which rank {} waits", rank), pending.components.view());
    }
    return name_held_rank(stall, statuses);
}

// A line for each of the first ranks whose text in `member` is not empty.
std::string list_by_rank(std::span<const RankStatus> statuses, const char* title, ShortText<320> WaitInfo::* member) {
    std::string text;
    std::size_t ranks = 0;
    for (const auto& [rank, status] : index_of(statuses)) {
        const std::string_view own = (status->wait_info.*member).view();
        if (!own.empty() && ranks++ < most_groups) text += fmt::format("\n  {} on rank {}: {}", title, rank, own);
    }
    return ranks > most_groups ? text + fmt::format("\n  and on {} more ranks", ranks - most_groups) : text;
}

}  // namespace

std::string describe(const UnfinishedCall& call) {
    const std::string team =
        call.group->is_world() ? "the world team" : "the team of world " + utils::name_ranks(in_world(*call.group));
    return fmt::format("{} {} {}{}", call.name, call.name.find(" of ") == std::string::npos ? "of" : "on", team,
                       call.round == 0 ? "" : fmt::format(", round {}", call.round));
}

std::string describe_ranks(std::span<const int> ranks, std::span<const RankStatus> statuses,
                           const std::function<std::string(int)>& host_of) {
    ByRank by_rank = index_of(statuses);
    std::map<std::string, std::vector<int>> by_state;
    for (const int rank : ranks) by_state[state_of(by_rank[rank])].push_back(rank);

    // The fault is most likely in a small group, so those come first.
    std::vector<std::pair<std::string, std::vector<int>>> groups(by_state.begin(), by_state.end());
    std::ranges::sort(groups, {},
                      [](const auto& group) { return std::pair(group.second.size(), group.second.front()); });
    std::string text;
    for (const auto& [state, alike] : std::span(groups).first(std::min(groups.size(), most_groups))) {
        text += fmt::format("\n  {}{}: {}", utils::name_ranks(alike),
                            alike.size() == 1 ? " on " + host_of(alike.front()) : "", state);
    }
    if (groups.size() > most_groups) text += "\n  and others; `tenon ps` shows each";
    return text;
}

std::string report_stall(const Stall& stall, std::span<const RankStatus> statuses,
                         const std::function<std::string(int)>& host_of) {
    const std::string limit = params::format_duration(stall.limit);
    std::string text;
    if (stall.call != nullptr) {
        text = fmt::format("stalled for {} in {}. {}", limit, stall.wait,
                           describe_missing(*stall.call, statuses, host_of));
    } else {
        std::vector<int> others = in_world({stall.rank, stall.ranks});
        std::erase(others, stall.rank);
        text = fmt::format("rank {} on {} has stalled for {} in {}.{}", stall.rank, host_of(stall.rank), limit,
                           stall.wait, describe_ranks(others, statuses, host_of));
    }
    text += name_suspects(stall, statuses);
    for (std::size_t told = 0; const UnfinishedCall& other : stall.all_calls) {
        if (&other != stall.call && !other.lacking.empty() && told++ < most_groups)
            text += fmt::format("\n  also pending: {}. {}", describe(other), other.lacking);
    }
    text += list_by_rank(statuses, "blocked tasks", &WaitInfo::tasks);
    text += list_by_rank(statuses, "unmatched", &WaitInfo::unmatched);
    std::uint64_t sent = 0;
    std::uint64_t handled = 0;
    for (const RankStatus& one : statuses) {
        if (one.activity == Activity::none) continue;
        sent += one.wait_info.sent;
        handled += one.wait_info.handled;
    }
    return text +
           fmt::format("\n  messages of the ranks that wait: {} sent, {} handled (a batch counts once)", sent, handled);
}

}  // namespace tenon::base
