// What one rank can find out about another, with no help from it.
#pragma once

#include "base/node/activity.hpp"
#include "base/node/short_text.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <string>

namespace tenon::base {

/// What a rank posts about itself while it waits long, or has a collective unfinished.
struct WaitInfo {
    struct Arrival {
        std::uint64_t team;
        std::uint64_t call;  ///< the last that it has made; see UnfinishedCall
    };

    /// They stay true when the calls end, so nobody takes them down.
    std::array<Arrival, 8> arrivals;
    std::uint64_t sent;
    std::uint64_t handled;
    std::chrono::nanoseconds waited;
    ShortText<120> wait;  ///< empty while `Activity` says all that is known
};

struct RankStatus {
    enum class State : std::uint8_t { starting, running, stopped, gone };

    std::int32_t rank;
    State state;
    Activity activity;
    WaitInfo notice;

    [[nodiscard]] bool has_arrived(WaitInfo::Arrival at) const {
        return std::ranges::any_of(notice.arrivals,
                                   [&](WaitInfo::Arrival one) { return one.team == at.team && one.call >= at.call; });
    }

    /// Empty if it does not wait.
    [[nodiscard]] std::string wait() const {
        if (activity == Activity::none) return "";
        return notice.wait.view().empty() ? name_of(activity) : std::string(notice.wait.view());
    }
};

}  // namespace tenon::base
