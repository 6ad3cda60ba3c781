// The words of a stall report.
#pragma once

#include "base/coll/unfinished_call.hpp"
#include "base/node/rank_status.hpp"

#include <chrono>
#include <functional>
#include <span>
#include <string>

namespace tenon::base {

struct Stall {
    int rank;
    int ranks;  ///< of the job
    std::chrono::nanoseconds limit;
    std::string wait;
    const UnfinishedCall* call = nullptr;  ///< if it waits for one
    std::span<const UnfinishedCall> all_calls = {};
};

/// "barrier 3 of the world team, round 1"
std::string describe(const UnfinishedCall& call);

/// `census` lacks the ranks of nodes that have not answered. The length does not grow with the job.
std::string report_stall(const Stall& stall, std::span<const RankStatus> census,
                         const std::function<std::string(int)>& host_of);

/// A line for each group of `ranks` that are alike, each behind a line break.
std::string describe_ranks(std::span<const int> ranks, std::span<const RankStatus> census,
                           const std::function<std::string(int)>& host_of);

}  // namespace tenon::base
