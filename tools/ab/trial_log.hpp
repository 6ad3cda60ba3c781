// Writes the log of a comparison: a JSON object on each line. docs/tuning.md has the format.
#pragma once

#include "tools/ab/trial.hpp"
#include "tools/json_text.hpp"
#include "utils/file_descriptor.hpp"

#include <filesystem>

namespace tenon::tools {

Json as_json(const Trial& trial);
Json as_json(const base::Side& side);

/// Appends to a log. It holds an exclusive flock on the file, so that a second `tenon ab` on the same log is refused.
/// The lock is never waited for.
class TrialLog {
public:
    /// Throws UsageError if the file cannot be opened or is locked.
    explicit TrialLog(std::filesystem::path path);

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }
    [[nodiscard]] bool is_empty() const;

    /// Writes the header line of a new run, and returns the run's name.
    std::string begin_run(const Comparison& comparison);

    /// The trial is on disk when this returns.
    void add(const Trial& trial);

private:
    void append(const std::string& line);

    std::filesystem::path path_;
    utils::FileDescriptor file_;
};

}  // namespace tenon::tools
