#pragma once

#include "tools/run/ledger.hpp"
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

/// Passes signals on, and ends the job when a rank fails or its time is up. Returns when all ranks have ended.
Outcome supervise(std::deque<RankProcess>& ranks, Ledger& ledger, const SignalInbox& signals,
                  const RunOptions& options);

}  // namespace tenon::tools
