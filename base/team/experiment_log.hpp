#pragma once

#include "base/team/experiment_side.hpp"
#include "utils/file_descriptor.hpp"

#include <cstdint>
#include <filesystem>
#include <string>

namespace tenon::base {

/// The format version of the log that live experiments and `tenon ab` write. docs/tuning.md describes the format.
inline constexpr int trial_log_format = 1;

/// The file to which rank 0 appends a live experiment's blocks. If a write fails, it warns once, and the job goes on.
class BlockLog {
public:
    /// Opens the file or folder that `parameter` names, relative to `launch_folder`, and writes the header line. Throws
    /// SettingError if it cannot.
    BlockLog(const params::Parameter& parameter, const std::filesystem::path& launch_folder, const Sides& sides,
             int ranks);

    void add(std::uint64_t pair, std::size_t side, std::uint64_t calls, double seconds);
    [[nodiscard]] const std::filesystem::path& path() const { return path_; }

private:
    void append(const std::string& line);

    std::string run_;
    std::filesystem::path path_;
    utils::FileDescriptor file_;
};

}  // namespace tenon::base
