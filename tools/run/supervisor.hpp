#pragma once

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

    /// For ranks that wait at start-up for others. 0 means never.
    std::chrono::nanoseconds stall_warning;
    std::chrono::nanoseconds stall_timeout;

    std::function<void(const std::string&)> log;
    std::function<bool()> has_lost_reader;
};

/// Passes signals on, and ends the job when a rank fails or its time is up. Returns when all ranks have ended.
Outcome supervise(const Supervision& supervision);

}  // namespace tenon::tools
