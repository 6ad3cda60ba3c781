#pragma once

#include "components/rcache/interval/events.hpp"

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>

namespace tenon::interval {

/// Tells one cache of the changes to private anonymous memory. The kernel reports on no other kind in full: the pages
/// of a file, or of shared memory, can be changed through a descriptor or by another process.
class Monitor {
public:
    /// Throws std::runtime_error, with the reason, if it does not work here.
    Monitor() = default;

    /// From any thread. True from before munmap returns until its event has been collected.
    [[nodiscard]] bool has_news() const { return collected_ != events_->reads_begun() || forks_ != Events::forks(); }

    /// From any thread. Whether an address may have been freed that is not yet news.
    [[nodiscard]] bool is_change_under_way() const { return events_->is_change_under_way(); }

    // One thread at a time:

    /// Returns false unless all of the range is private anonymous memory, and is watched from now on.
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
    std::map<std::uintptr_t, std::uintptr_t> runs_;   // of adjacent mappings that are watched, from begin to end
    std::map<std::uintptr_t, std::uintptr_t> files_;  // mappings that it has refused, likewise
};

}  // namespace tenon::interval
