#pragma once

#include "tools/run/pmix_server.hpp"
#include "tools/run/rank_process.hpp"
#include "tools/run/signal_inbox.hpp"

#include <deque>
#include <string>

namespace tenon::tools {

struct Outcome {
    int status = 0;
    std::string message = {};  ///< names the first failure
    std::optional<SignalInbox::Signal> request_to_end = {};
};

/// Passes signals on, and ends the job when a rank fails. Returns when all ranks have ended.
Outcome supervise(std::deque<RankProcess>& ranks, PmixServer& server, const SignalInbox& signals);

}  // namespace tenon::tools
