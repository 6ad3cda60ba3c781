#pragma once

#include "utils/file_descriptor.hpp"
#include "utils/mapping.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <thread>

namespace tenon::interval {

struct Range {
    static Range of(const void* address, std::size_t size) {
        const auto begin = reinterpret_cast<std::uintptr_t>(address);
        return {begin, begin + std::min(size, UINTPTR_MAX - begin)};
    }

    [[nodiscard]] bool contains(Range other) const { return begin <= other.begin && other.end <= end; }

    std::uintptr_t begin;
    std::uintptr_t end;
};

/// The process's userfaultfd, which reports that watched pages are unmapped, moved or discarded. All caches share it,
/// since a mapping can belong to only one. Any thread may call anything.
///
/// The call that changes the pages waits until this object's thread has read the event, and may hold any lock
/// meanwhile, malloc's included. So that thread takes no lock and allocates nothing: it writes the events into a ring,
/// over the oldest, and each cache keeps its own place there.
class Events {
public:
    struct Event {
        Range range;
        bool is_unmapped;  ///< or else the pages are only discarded
    };

    static constexpr Event everything = {{0, UINTPTR_MAX}, true};

    struct Release {
        void operator()(Events* events) const noexcept;
    };
    using Share = std::unique_ptr<Events, Release>;

    /// The first share opens it and tries it out. Throws std::runtime_error, with the reason, if it does not work here.
    static Share share();

    Events(const Events&) = delete;
    Events& operator=(const Events&) = delete;

    /// Returns false if the kernel refuses, as it does for what another userfaultfd has.
    [[nodiscard]] bool watch(Range pages) const;

    /// The kernel frees an address before it reports that. This asks it whether it has such a report still to hand
    /// over.
    [[nodiscard]] bool is_change_under_way() const;

    /// The thread counts a read as begun before it makes it, so this has risen by the time that munmap returns.
    [[nodiscard]] std::uint64_t reads_begun() const { return begun_; }

    /// Waits for that many reads to end, and returns how many events there have been.
    [[nodiscard]] std::uint64_t count_after(std::uint64_t reads) const;

    /// The event of that number. Nothing if a later one has taken its place.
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
    void try_out() const;
    void stop() noexcept;
    void read_events() noexcept;

    utils::FileDescriptor descriptor_;
    utils::FileDescriptor alarm_;
    const utils::Mapping probe_{utils::page_size(), MAP_PRIVATE | MAP_ANONYMOUS};  // watched, and never touched
    std::thread thread_;
    int shares_ = 0;

    // Only the thread writes these.
    std::array<Slot, 256> ring_{};
    std::atomic<std::uint64_t> written_ = 0;
    std::atomic<std::uint64_t> ended_ = 0;
    alignas(utils::false_sharing_size) std::atomic<std::uint64_t> begun_ = 0;
};

}  // namespace tenon::interval
