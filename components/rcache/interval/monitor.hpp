#pragma once

#include "components/rcache/interval/events.hpp"

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <stdexcept>

namespace tenon::interval {

/// Tells one cache about changes to private anonymous memory. For other memory the kernel's reports are incomplete: the
/// pages of a file or of shared memory can be changed through a descriptor, or by another process.
class Monitor {
public:
    /// Throws std::runtime_error, with the reason, if it does not work here.
    Monitor() = default;

    /// Whether `collect` may have something to report. It is true from before munmap returns until that event has been
    /// collected, and after a fork. Any thread may call it.
    [[nodiscard]] bool has_events() const { return collected_ != events_->reads_begun() || forks_ != Events::forks(); }

    /// Whether an address may have been freed that `has_events` does not show yet. Any thread may call it.
    [[nodiscard]] bool is_change_under_way() const { return events_->is_change_under_way(); }

    // The next two need the cache's lock.

    /// Starts to watch the range. Returns false unless all of it is private anonymous memory and can be watched.
    bool watch(Range range);

    /// Calls `forget` for each range whose pages may have changed.
    void collect(const std::function<void(Range)>& forget);

private:
    bool is_in_known_file(std::uintptr_t address);
    void forget_runs_in(Range range);

    const Events::Share events_ = Events::share();
    std::atomic<std::uint64_t> collected_ = events_->reads_begun();
    std::atomic<std::uint64_t> forks_ = Events::forks();
    std::uint64_t next_event_ = events_->count_after(collected_);
    std::map<std::uintptr_t, std::uintptr_t> runs_;   // runs of adjacent watched mappings, as begin -> end
    std::map<std::uintptr_t, std::uintptr_t> files_;  // mappings that `watch` has refused, as begin -> end
};

}  // namespace tenon::interval
