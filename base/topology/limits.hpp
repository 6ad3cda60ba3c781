// The CPU and memory limits that the kernel and the cgroups (version 1 or 2) place on this process.
#pragma once

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

namespace tenon::base {

/// An amount of available memory.
struct MemoryRoom {
    std::uint64_t bytes;
    std::string limited_by;  ///< names the tightest limit and its value, for an error message

    [[nodiscard]] std::string describe() const;
};

/// The tightest cgroup CPU quota, as a number of CPUs, or nothing if there is none. `root` is the folder that holds
/// /proc and /sys, which tests replace.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

/// Identifies the cgroup that has that quota, by a number that is the same in every container. It is 0 if there is
/// none.
std::uint64_t cpu_quota_group(const std::filesystem::path& root = "/");

/// How much more memory can be committed before the kernel starts to kill processes.
MemoryRoom memory_room(const std::filesystem::path& root = "/");

/// Whether the kernel refuses pages beyond a fixed total. Touching a page of shared memory can then raise SIGBUS.
bool is_overcommit_strict();

/// The text of mmap's `error`, with the name and the value of each limit on address space that is in force.
std::string why_not_mapped(int error = errno);

/// Checks a rank's allocations against `memory_room`. That function reads several files, so each reading also grants
/// the rank an allowance, from which small allocations are served without reading again. The class is thread-safe.
class MemoryBudget {
public:
    using Clock = std::chrono::steady_clock;

    /// An allowance expires after this time, because the program and other processes use up memory too.
    static constexpr std::chrono::milliseconds lifetime{100};

    /// Returns the memory that has been granted, but that `memory_room` does not yet show as used. Unless it
    /// `is_exact`, a quick upper bound will do.
    using Promised = std::function<std::uint64_t(bool is_exact)>;

    explicit MemoryBudget(std::filesystem::path root = "/", Promised promised = {})
        : root_(std::move(root)), promised_(std::move(promised)) {}

    /// Checks that `ranks` of the node's `local_ranks` ranks can each commit `size` bytes. Returns nothing if they can,
    /// and the available memory if they cannot.
    [[nodiscard]] std::optional<MemoryRoom> charge(std::uint64_t size, std::uint64_t ranks, std::uint64_t local_ranks,
                                                   Clock::time_point now = Clock::now());

    /// As `charge`, but it always reads the limits, and grants no allowance.
    [[nodiscard]] std::optional<MemoryRoom> check(std::uint64_t size, std::uint64_t ranks) const;

private:
    [[nodiscard]] MemoryRoom room_for(std::uint64_t size, std::uint64_t ranks) const;

    std::filesystem::path root_;
    Promised promised_;
    std::mutex mutex_;  // guards the two members below; no other lock is taken under it
    std::uint64_t allowance_ = 0;
    Clock::time_point expiry_;
};

}  // namespace tenon::base
