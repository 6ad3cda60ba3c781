#pragma once

#include "tools/run/fatal_limits.hpp"
#include "tools/run/job_state.hpp"
#include "tools/run/rank_process.hpp"
#include "tools/run/run.hpp"
#include "tools/run/signal_inbox.hpp"

#include <deque>
#include <string>

namespace tenon::tools {

struct Outcome {
    int status = 0;
    std::string message = {};  ///< names the first failure
    std::optional<SignalInbox::Signal> request_to_end = {};
    bool has_timed_out = false;
};

struct Supervision {
    std::deque<RankProcess>& ranks;
    JobState& state;
    const SignalInbox& signals;
    const RunOptions& options;
    const FatalLimits& fatal_limits;

    /// The limits on how long ranks wait at start-up for the others. 0 means no limit.
    std::chrono::nanoseconds stall_warning;
    std::chrono::nanoseconds stall_timeout;

    std::function<void(const std::string&)> log;
    std::function<bool()> has_lost_reader;
};

/// The launcher's main loop. It forwards signals to the ranks, and ends the job when a rank fails or the time is up.
/// Returns when all ranks have ended.
Outcome supervise(const Supervision& supervision);

}  // namespace tenon::tools
