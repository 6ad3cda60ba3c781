#pragma once

#include "utils/file_descriptor.hpp"
#include "utils/mapping.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <thread>

namespace tenon::interval {

/// The addresses from `begin` up to, but not including, `end`.
struct Range {
    static Range of(const void* address, std::size_t size) {
        const auto begin = reinterpret_cast<std::uintptr_t>(address);
        return {begin, begin + std::min(size, UINTPTR_MAX - begin)};
    }

    [[nodiscard]] bool contains(Range other) const { return begin <= other.begin && other.end <= end; }

    std::uintptr_t begin;
    std::uintptr_t end;
};

/// The process's userfaultfd, which reports when watched pages are unmapped, moved or discarded. All caches share one,
/// since a mapping can be registered with only one userfaultfd. Any thread may call any member.
///
/// The system call that changes the pages blocks until this object's thread has read the event, and its caller may hold
/// any lock, including malloc's. So that thread takes no lock and allocates nothing. It writes the events into a ring,
/// overwriting the oldest, and each cache's Monitor keeps its own read position.
class Events {
public:
    struct Event {
        Range range;
        bool is_unmapped;  ///< false if the pages were only discarded, by madvise
    };

    static constexpr Event everything = {{0, UINTPTR_MAX}, true};

    struct Release {
        void operator()(Events* events) const noexcept;
    };
    using Share = std::unique_ptr<Events, Release>;

    /// Returns a counted reference to the process's instance. The first call opens and tests the userfaultfd. Throws
    /// std::runtime_error, with the reason, if that does not work on this system.
    static Share share();

    Events(const Events&) = delete;
    Events& operator=(const Events&) = delete;

    /// Asks for events about these pages. Returns false if the kernel refuses, as it does for pages that are registered
    /// with another userfaultfd.
    [[nodiscard]] bool watch(Range pages) const;

    /// Asks the kernel whether it has an event that has not been read yet. It frees an address before it reports that.
    [[nodiscard]] bool is_change_under_way() const;

    /// The number of reads that the thread has begun. It counts each before making it, so the number has risen by the
    /// time that munmap returns.
    [[nodiscard]] std::uint64_t reads_begun() const { return begun_; }

    /// Waits until that many reads have ended, and returns the total number of events so far.
    [[nodiscard]] std::uint64_t count_after(std::uint64_t reads) const;

    /// Returns the event with that number, or nothing if it has been overwritten.
    [[nodiscard]] std::optional<Event> at(std::uint64_t number) const;

    /// How often the process has called fork().
    [[nodiscard]] static std::uint64_t forks();

private:
    struct Slot {
        std::atomic<std::uintptr_t> begin;
        std::atomic<std::uintptr_t> end;
        std::atomic<bool> is_unmapped;
    };

    Events();
    ~Events() { stop(); }

    void start();
    void self_test() const;
    void stop() noexcept;
    void read_events() noexcept;

    utils::FileDescriptor descriptor_;
    utils::FileDescriptor stop_event_;
    const utils::Mapping probe_{utils::page_size(), MAP_PRIVATE | MAP_ANONYMOUS};  // for `is_change_under_way`
    std::thread thread_;
    int shares_ = 0;

    // Only `thread_` writes these, and all accesses are sequentially consistent. `written_` counts the events; `begun_`
    // and `ended_` count the reads, which may find none.
    std::array<Slot, 256> ring_{};
    std::atomic<std::uint64_t> written_ = 0;
    std::atomic<std::uint64_t> ended_ = 0;
    alignas(utils::false_sharing_size) std::atomic<std::uint64_t> begun_ = 0;
};

}  // namespace tenon::interval
