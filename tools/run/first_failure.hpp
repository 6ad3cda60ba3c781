// Which failure of a job came first, by what its launcher knows.
#pragma once

#include "tools/run/job_state.hpp"

#include <functional>

namespace tenon::tools {

struct FirstFailure {
    int rank;  ///< -1 if the job has stalled
    int status;
    std::string message;       ///< empty if the user needs none
    bool is_intended = false;  ///< a rank has ended the job, with any status
};

/// Nothing if no rank has failed. A death by a signal that `is_expected` gets no message.
std::optional<FirstFailure> find_failure(const JobState::Job& job, const std::function<bool(int)>& is_expected);

/// The ranks that have not started Tenon as often as another has.
std::vector<int> latecomers_of(const JobState::Job& job);

}  // namespace tenon::tools
