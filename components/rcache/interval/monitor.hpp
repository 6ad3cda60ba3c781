#pragma once

#include "utils/file_descriptor.hpp"
#include "utils/mapping.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <thread>

namespace tenon::interval {

struct Range {
    static Range of(const void* address, std::size_t size) {
        const auto begin = reinterpret_cast<std::uintptr_t>(address);
        return {begin, begin + std::min(size, UINTPTR_MAX - begin)};
    }

    std::uintptr_t begin;
    std::uintptr_t end;
};

/// Sees watched pages being unmapped, moved or discarded, through userfaultfd. The call that does it waits until this
/// object's thread has read the event, and may hold any lock meanwhile, malloc's included. So that thread takes no lock
/// and allocates nothing: it leaves the events in a ring, for the cache to collect.
///
/// The thread counts a read as begun before it makes it. So from before munmap returns until its event has been
/// collected, `has_news` is true.
class Monitor {
public:
    /// It tries itself out. Throws std::runtime_error, with the reason, if it does not work here.
    Monitor();
    Monitor(const Monitor&) = delete;
    Monitor& operator=(const Monitor&) = delete;
    ~Monitor();

    /// From any thread.
    [[nodiscard]] bool has_news() const {
        return collected_.load(std::memory_order_acquire) != begun_.load(std::memory_order_acquire);
    }

    // One thread at a time:

    /// Returns false for memory that cannot be watched, such as a file's on a disk.
    bool watch(Range range);

    /// `forget` is told whether the range has been unmapped, or only discarded.
    void collect(const std::function<void(Range, bool)>& forget);

    /// The kernel frees an address before it reports that. This asks it, from any thread, whether it has such a report
    /// still to hand over.
    [[nodiscard]] bool is_change_under_way() const;

private:
    struct Event {
        Range range;
        bool is_unmapped;
    };

    void start();
    void try_out();
    void stop() noexcept;
    void read_events() noexcept;
    bool add(Range pages) const;

    utils::FileDescriptor events_;
    utils::FileDescriptor alarm_;
    std::atomic<int>* entry_ = nullptr;  // in the list of what a child of fork() must close
    const utils::Mapping probe_{utils::page_size(), MAP_PRIVATE | MAP_ANONYMOUS};  // watched, and never touched
    std::thread thread_;
    std::map<std::uintptr_t, std::uintptr_t> whole_;  // mappings that are watched from end to end, as far as is known

    std::array<Event, 256> ring_{};
    std::atomic<std::uint64_t> written_ = 0;
    std::atomic<std::uint64_t> taken_ = 0;
    std::atomic<bool> has_overflowed_ = false;
    std::atomic<std::uint64_t> ended_ = 0;
    alignas(utils::line_pair) std::atomic<std::uint64_t> begun_ = 0;
    std::atomic<std::uint64_t> collected_ = 0;
};

}  // namespace tenon::interval
