#pragma once

#include "base/experiment/side.hpp"
#include "utils/file_descriptor.hpp"

#include <cstdint>
#include <filesystem>

namespace tenon::base {

class Job;

/// The version of the log that experiments and `tenon ab` write. docs/tuning.md has its form.
inline constexpr int trial_log_format = 1;

/// Where rank 0 appends a live experiment's blocks. If writing fails, it says so once, and the job goes on.
class BlockLog {
public:
    /// Writes the heading. Throws SettingError if it cannot open `experiment_log`.
    BlockLog(const Job& job, const Sides& sides);

    void add(std::uint64_t pair, std::size_t side, std::uint64_t calls, double seconds);
    [[nodiscard]] const std::filesystem::path& path() const { return path_; }

private:
    void append(const std::string& line);

    std::string run_;
    std::filesystem::path path_;
    utils::FileDescriptor file_;
};

}  // namespace tenon::base
