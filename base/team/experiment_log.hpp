#pragma once

#include "base/team/experiment_terms.hpp"
#include "base/team/log_writer.hpp"

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

namespace tenon::base {

/// The format version of the log that live experiments and `tenon ab` write. docs/tuning.md describes the format.
inline constexpr int trial_log_format = 1;

/// The name of the log that a job makes in a folder.
inline std::string log_name_of(const std::string& run) { return "tenon-experiment-" + run + ".jsonl"; }

/// What a log's header says about the job, besides the terms.
struct ExperimentContext {
    int ranks;
    Side beneath;                         ///< the job's own settings of team parameters
    std::array<std::string, 2> selected;  ///< the world team's components on each side
};

/// The file to which a live experiment's blocks are appended.
class BlockLog {
public:
    /// Opens the file that the terms name, or a new one in that folder, and writes the header line. Throws
    /// std::runtime_error if it cannot.
    BlockLog(const ExperimentTerms& terms, const ExperimentContext& context);

    /// Throws std::runtime_error.
    void add(std::uint64_t pair, std::size_t side, std::uint64_t calls, double seconds);

    [[nodiscard]] const std::filesystem::path& path() const { return *path_; }

private:
    std::string run_;
    std::shared_ptr<std::filesystem::path> path_;  // the writer's thread sets it, as it opens the file
    LogWriter writer_;
};

}  // namespace tenon::base
