// Formats the text of a stall report.
#pragma once

#include "base/coll/unfinished_call.hpp"
#include "base/node/rank_status.hpp"

#include <chrono>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace tenon::base {

/// A wait of `rank` that has exceeded `limit`.
struct Stall {
    int rank;
    int ranks;  ///< the size of the job
    std::chrono::nanoseconds limit;
    std::string wait;
    const UnfinishedCall* call = nullptr;  ///< the collective call that it waits for, if any
    std::span<const UnfinishedCall> all_calls = {};
    std::string_view transports = {};  ///< their identities; empty if the limit is too short to suggest any fault
};

/// For example, "barrier 3 of the world team, round 1".
std::string describe(const UnfinishedCall& call);

/// `statuses` lacks the ranks of nodes that have not answered. The length of the text does not grow with the job.
std::string report_stall(const Stall& stall, std::span<const RankStatus> statuses,
                         const std::function<std::string(int)>& host_of);

/// Groups `ranks` by their state, and returns a line for each group. Each line begins with a line break.
std::string describe_ranks(std::span<const int> ranks, std::span<const RankStatus> statuses,
                           const std::function<std::string(int)>& host_of);

}  // namespace tenon::base
