// The log of a comparison: a JSON object on each line. docs/tuning.md has the format.
#pragma once

#include "tools/ab/trial.hpp"
#include "tools/json_text.hpp"
#include "utils/file_descriptor.hpp"

#include <filesystem>

namespace tenon::tools {

/// Pools them. A line that is cut off or damaged gets a warning. Throws UsageError if one is no log, is of a later
/// format, or compares something else than the first.
Comparison read_logs(const std::vector<std::string>& files);

Json as_json(const Trial& trial);
Json as_json(const base::Side& side);

/// Appends to a log, which no other command may write to meanwhile.
class TrialLog {
public:
    /// Throws UsageError.
    explicit TrialLog(std::filesystem::path path);

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }
    [[nodiscard]] bool is_empty() const;

    /// Returns the new run's name. Throws UsageError for text that is no UTF-8.
    std::string begin_run(const Comparison& comparison);

    /// It is on the disk when this returns.
    void add(const Trial& trial);

private:
    void append(const std::string& line);

    std::filesystem::path path_;
    utils::FileDescriptor file_;
};

}  // namespace tenon::tools
