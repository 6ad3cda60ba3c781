// What the kernel and the cgroups, of version 1 or 2, allow this process.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <mutex>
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

/// Checks a rank's allocations against memory_room, which takes several files to read. Each reading leaves the rank an
/// allowance, from which small allocations are granted without another. It is thread-safe.
class MemoryBudget {
public:
    using Clock = std::chrono::steady_clock;

    /// An allowance ends after this time, since the program and other processes take memory too.
    static constexpr std::chrono::milliseconds lifetime{100};

    explicit MemoryBudget(std::filesystem::path root = "/") : root_(std::move(root)) {}

    /// `ranks` of the node's `local_ranks` are about to commit `size` bytes each. Returns the room if it is too small.
    [[nodiscard]] std::optional<MemoryRoom> charge(std::uint64_t size, std::uint64_t ranks, std::uint64_t local_ranks,
                                                   Clock::time_point now = Clock::now());

private:
    std::filesystem::path root_;
    std::mutex mutex_;
    std::uint64_t allowance_ = 0;
    Clock::time_point expiry_;
};

}  // namespace tenon::base
