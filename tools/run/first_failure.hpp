// Decides which rank's failure the launcher reports as the cause of a job's end.
#pragma once

#include "tools/run/job_state.hpp"

#include <functional>

namespace tenon::tools {

struct FirstFailure {
    int rank;  ///< -1 if the job has stalled
    int status;
    std::string message;       ///< empty if the user needs none
    bool is_intended = false;  ///< a rank has ended the job on purpose, with any status
};

/// Returns nullopt if no rank has failed. A death by a signal for which `is_expected` is true gets no message.
std::optional<FirstFailure> find_failure(const JobState::Job& job, const std::function<bool(int)>& is_expected);

/// Returns the ranks that others wait for at start-up: those that have started Tenon fewer times than another rank.
std::vector<int> late_ranks_of(const JobState::Job& job);

}  // namespace tenon::tools
