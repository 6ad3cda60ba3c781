// The CPU and memory limits that the kernel and the cgroups (version 1 or 2) place on this process.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>

namespace tenon::base {

/// An amount of available memory.
struct MemoryRoom {
    std::uint64_t bytes;
    std::string limited_by;  ///< names the tightest limit, for an error message
};

/// The tightest cgroup CPU quota, as a number of CPUs, or nothing if there is none. `root` is the folder that holds
/// /proc and /sys, which tests replace.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

/// Identifies the cgroup that has that quota, by a number that is the same in every container. It is 0 if there is
/// none.
std::uint64_t cpu_quota_group(const std::filesystem::path& root = "/");

/// How much more memory can be committed before the kernel starts to kill processes.
MemoryRoom memory_room(const std::filesystem::path& root = "/");

/// Checks a rank's allocations against `memory_room`. That function reads several files, so each reading also grants
/// the rank an allowance, from which small allocations are served without reading again. The class is thread-safe.
class MemoryBudget {
public:
    using Clock = std::chrono::steady_clock;

    /// An allowance expires after this time, because the program and other processes use up memory too.
    static constexpr std::chrono::milliseconds lifetime{100};

    explicit MemoryBudget(std::filesystem::path root = "/") : root_(std::move(root)) {}

    /// Checks that `ranks` of the node's `local_ranks` ranks can each commit `size` bytes. Returns nothing if they can,
    /// and the available memory if they cannot.
    [[nodiscard]] std::optional<MemoryRoom> charge(std::uint64_t size, std::uint64_t ranks, std::uint64_t local_ranks,
                                                   Clock::time_point now = Clock::now());

private:
    std::filesystem::path root_;
    std::mutex mutex_;  // guards the two members below; no other lock is taken under it
    std::uint64_t allowance_ = 0;
    Clock::time_point expiry_;
};

}  // namespace tenon::base
