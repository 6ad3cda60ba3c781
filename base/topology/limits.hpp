// What the kernel and the cgroups, of version 1 or 2, allow this process.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace tenon::base {

struct MemoryRoom {
    std::uint64_t bytes;
    std::string limited_by;  ///< for a message
};

/// `root` is where /proc and /sys are found.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

/// What can be committed before the kernel starts to kill processes.
MemoryRoom memory_room(const std::filesystem::path& root = "/");

}  // namespace tenon::base
