// Reads the files in folders to which anyone may write.
#pragma once

#include "tools/usage/job_record.hpp"

#include <filesystem>
#include <functional>
#include <string>
#include <variant>
#include <vector>

namespace tenon::tools {

using RecordVisitor = std::function<void(const std::filesystem::path& file, const std::variant<JobRecord, Skip>&)>;

/// Calls `visit` for each entry of each folder, except those whose names begin with a dot. A path may also name one
/// file. It follows no link inside a folder, and opens only regular files. Throws UsageError if a path is missing, and
/// Error if a folder cannot be listed.
void read_records(const std::vector<std::string>& paths, const RecordVisitor& visit);

}  // namespace tenon::tools
