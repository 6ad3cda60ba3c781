#pragma once

#include "base/runtime/explain.hpp"

#include <filesystem>
#include <vector>

namespace tenon::base {

/// What a job has run with: the "receipt" of docs/tuning.md. `tenon ab` reads it to check that a setting took effect.
struct RunRecord {
    int ranks;
    int nodes;
    double seconds;
    SelectionLog::Record selection_log;
    std::vector<SettingState> settings;
};

/// Writes it as JSON, to a new file in `folder`. If that fails, it only warns.
void write_run_record(const RunRecord& record, const std::filesystem::path& folder);

}  // namespace tenon::base
