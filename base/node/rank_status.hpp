// What can be found out about a rank from the node's control block, without that rank's cooperation.
#pragma once

#include "base/node/activity.hpp"
#include "base/node/short_text.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <string>

namespace tenon::base {

/// What a rank publishes about itself during a long wait, or while one of its collectives is unfinished.
struct WaitInfo {
    struct Arrival {
        std::uint64_t team;
        std::uint64_t call;  ///< the rank's latest collective call on that team; see UnfinishedCall
    };

    /// The collective call that the rank waits for, while it is pending in some component.
    struct Pending {
        Arrival call;
        std::uint64_t team_size;
        ShortText<320> components;  ///< their identities; empty if there is no such call
    };

    /// An arrival remains true after its call has ended, so the entries need no clearing.
    std::array<Arrival, 8> arrivals;
    Pending pending;
    std::uint64_t sent;
    std::uint64_t handled;
    std::chrono::nanoseconds waited;
    std::chrono::steady_clock::time_point polled_at;  ///< when `waited` was last updated, by the clock of its node
    ShortText<120> wait;       ///< describes the wait; empty if the Activity says all that is known
    ShortText<320> unmatched;  ///< describes its unmatched sends, receives and messages
    ShortText<320> tasks;      ///< describes what its blocked tasks wait for
};

struct RankStatus {
    enum class State : std::uint8_t { starting, running, stopped, gone };

    std::int32_t rank;
    State state;
    Activity activity;
    WaitInfo wait_info;
    std::chrono::nanoseconds since_poll{};  ///< the age of `wait_info.waited` when this status was read

    [[nodiscard]] bool has_arrived(WaitInfo::Arrival at) const {
        return std::ranges::any_of(wait_info.arrivals,
                                   [&](WaitInfo::Arrival one) { return one.team == at.team && one.call >= at.call; });
    }

    /// Describes what the rank is waiting for. Empty if it is not waiting.
    [[nodiscard]] std::string wait() const {
        if (activity == Activity::none) return "";
        return wait_info.wait.view().empty() ? name_of(activity) : std::string(wait_info.wait.view());
    }
};

}  // namespace tenon::base
