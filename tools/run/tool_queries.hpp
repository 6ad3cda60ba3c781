#pragma once

#include "base/bootstrap/pmix_info.hpp"
#include "tools/run/job_state.hpp"

namespace tenon::tools {

/// A query of Tenon's own. The answer is a string of the ranks that wait to be released, comma-separated.
inline constexpr const char* held_ranks_query = "tenon.query.held";

/// Answers a tool's PMIx query. Keys that it does not know are skipped.
void answer_query(const pmix_query_t& query, const JobState::Job& job, base::PmixInfo& answers);

}  // namespace tenon::tools
