#pragma once

#include "base/coll/team_channel.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

namespace tenon::base {

/// A non-blocking barrier over a team, which can also sum one word. Many can be open at once, each with its own number.
/// The ranks form a tree with rank 0 at its root and up to four children for each rank:
///
///     child  -> parent   arrival(number, sum of the subtree)   once the child and all its children have arrived
///     parent -> child    release(number, sum of the team)      once rank 0 and all its children have arrived
///
/// Messages move on as the ranks poll. If every rank arrives at A before B, then A completes before B on every rank.
class AsyncBarrier {
public:
    /// The ranges of barrier numbers. A team's serial numbers (TeamState::next_serial) stay below all three. The
    /// barriers with which a CollQueue recovers from a failed call count down from the highest number.
    static constexpr std::uint64_t first_wave = std::uint64_t{1} << 60;  ///< for the IdleDetector

    /// For the job's shutdown, and for CollQueue::close.
    static constexpr std::uint64_t first_of_shutdown = std::uint64_t{1} << 61;
    static constexpr std::uint64_t first_closing = std::uint64_t{1} << 62;

    explicit AsyncBarrier(TeamChannel& channel);

    /// Each rank calls this once for `number`. `when_all` runs when all ranks have, on any thread, perhaps inside this
    /// call. It runs under `mutex_`, so it must neither wait nor call this object.
    void arrive(std::uint64_t number, std::function<void()> when_all);

    /// Like `arrive`, but `when_all` gets the sum of all ranks' `value`, modulo 2^64.
    void arrive_and_sum(std::uint64_t number, std::uint64_t value, std::function<void(std::uint64_t sum)> when_all);

    void on_packet(const Packet& packet);

    /// Whether packets to a child, perhaps a release, still wait in this rank's send queue.
    [[nodiscard]] bool has_unsent() const;

private:
    struct Entry {
        std::size_t arrivals = 0;  // this rank's own, and one for each child's subtree
        std::uint64_t sum = 0;
        std::function<void(std::uint64_t)> when_all;
    };

    /// An arrival or a release. The receiver tells which from the sender: releases come from its parent.
    struct Message {
        std::uint64_t number;
        std::uint64_t sum;
    };

    void count_arrival(Message arrival);
    void release(Message message);

    TeamChannel& channel_;
    int parent_;  // -1 at the root
    std::vector<int> children_;

    // Guards `entries_`. It may be taken under the team's lock. Under it, sending takes an endpoint's send lock, and a
    // `when_all` that frees a block takes the Heap's lock, the AmRmaTarget's and the registration cache's.
    std::mutex mutex_;
    std::map<std::uint64_t, Entry> entries_;  // the open barriers, by number
};

}  // namespace tenon::base
