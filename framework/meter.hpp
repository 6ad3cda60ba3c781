#pragma once

#include "framework/team/operation.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace tenon::framework {

/// Counts the calls, bytes and time of one component on this rank, for the usage summary. Any thread may add to it. The
/// counters publish no other data, so relaxed ordering is enough.
class Meter {
public:
    using Clock = std::chrono::steady_clock;

    /// What is counted besides a team's operations, whose numbers come first. `declined` counts the RMA operations and
    /// registrations that the transport declined, so that the data went as messages instead.
    enum Use : Operation {
        send = operation_count,
        put,
        get,
        atomic,
        flush,
        chunk,
        task,
        declined,
        gatherv,
        scatterv,
        use_count
    };

    static const char* name_of(Operation use) {
        constexpr std::array others = {"send",  "put",  "get",      "atomic",  "flush",
                                       "chunk", "task", "declined", "gatherv", "scatterv"};
        return use < operation_count ? operation_names.at(use) : others.at(use - operation_count);
    }

    struct Tally {
        std::atomic<std::uint64_t> calls = 0;
        std::atomic<std::uint64_t> bytes = 0;
        std::atomic<std::uint64_t> nanoseconds = 0;
    };

    void add(Operation use, std::uint64_t bytes, Clock::duration time = {}, std::uint64_t calls = 1) noexcept {
        Tally& tally = tallies_[use];
        tally.calls.fetch_add(calls, std::memory_order_relaxed);
        tally.bytes.fetch_add(bytes, std::memory_order_relaxed);
        tally.nanoseconds.fetch_add(static_cast<std::uint64_t>(std::chrono::nanoseconds(time).count()),
                                    std::memory_order_relaxed);
    }

    /// Calls an entry that begins an operation, and counts the time inside it.
    template <class Entry>
    [[gnu::noinline]] tenon_status time(Use use, std::uint64_t bytes, Entry entry) noexcept {
        const Clock::time_point start = Clock::now();
        const tenon_status status = entry();
        if (status != TENON_RETRY) add(status == TENON_DECLINED ? declined : use, bytes, Clock::now() - start);
        return status;
    }

    [[nodiscard]] const Tally& operator[](Operation use) const { return tallies_.at(use); }

private:
    std::array<Tally, use_count> tallies_;
};

}  // namespace tenon::framework
