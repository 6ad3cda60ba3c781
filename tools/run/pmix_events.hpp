// The events that the launcher's PMIx server sends. None waits, so PMIx's own thread may send them too.
#pragma once

#include "base/bootstrap/pmix_info.hpp"
#include "tools/run/job_state.hpp"

namespace tenon::tools {

/// Returns the launcher's own PMIx name. If a tool has started the launcher, that tool has chosen the name.
pmix_proc_t launcher_of(const std::string& job);

/// Tells the other ranks that `rank` has failed, since they may be waiting for it in a fence.
void announce_failure(const JobState::Job& job, int rank);

void announce_release(const JobState::Job& job, int rank);

/// These two events go to tools.
void announce_all_ready(const JobState::Job& job);
void announce_end(const JobState::Job& job, int status);

}  // namespace tenon::tools
