#pragma once

#include "base/runtime/explain.hpp"
#include "base/team/team_settings.hpp"

#include <filesystem>
#include <vector>

namespace tenon::base {

/// The components and settings that a job ran with, which docs/tuning.md calls a "receipt". `tenon ab` reads the record
/// to check that a setting took effect.
struct RunRecord {
    int ranks;
    int nodes;
    double seconds;
    SelectionLog::Record selection_log;
    std::vector<SettingState> settings;
    const params::JobFacts& job;
    const TeamSettings& team_settings;
};

/// Writes the record as JSON to a new file in `folder`. A failure to write causes only a warning.
void write_run_record(const RunRecord& record, const std::filesystem::path& folder);

}  // namespace tenon::base
