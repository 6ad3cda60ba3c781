#pragma once

#include "base/runtime/explain.hpp"
#include "base/runtime/recorded_calls.hpp"
#include "base/team/team_settings.hpp"

#include <optional>
#include <string>
#include <vector>

namespace tenon::base {

/// The components and settings that a job ran with, and the calls that it made. Messages call it a "receipt". `tenon
/// ab` reads it to check that a setting took effect, and `tenon usage` adds up many. docs/usage.md has the format.
struct RunRecord {
    int ranks;
    int nodes;
    double seconds;
    SelectionLog::Record selection_log;
    std::vector<SettingState> settings;
    const params::JobFacts& job;
    const TeamSettings& team_settings;
    bool is_guest;
    std::optional<RecordedCalls> calls;  ///< empty if the ranks could not add them up
};

/// One line of JSON, with its line break.
std::string json_of(const RunRecord& record);

}  // namespace tenon::base
