#pragma once

#include "base/coll/team_channel.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

namespace tenon::base {

/// Finds out, with nobody waiting, when all ranks of a team have answered to a number. Answers gather up a tree and the
/// news comes back down, as ranks poll. If every rank answers to A before B, every rank hears of A before B.
class AsyncBarrier {
public:
    /// A team's serial numbers stay below these ranges, and the CollQueue's verdicts take the highest numbers.
    static constexpr std::uint64_t first_wave = std::uint64_t{1} << 60;  ///< of the IdleDetector
    static constexpr std::uint64_t first_of_shutdown = std::uint64_t{1} << 61;
    static constexpr std::uint64_t first_closing = std::uint64_t{1} << 62;

    explicit AsyncBarrier(TeamChannel& post);

    /// Once on each rank for a number. `when_all` runs on any thread, perhaps this one now, and must not wait.
    void arrive(std::uint64_t number, std::function<void()> when_all);

    /// The same, and `when_all` gets the sum of all ranks' `value`, modulo 2^64.
    void arrive_and_sum(std::uint64_t number, std::uint64_t value, std::function<void(std::uint64_t sum)> when_all);

    void on_packet(const Packet& packet);

    /// Whether news that this rank owes its children is still queued here.
    [[nodiscard]] bool owes_news() const;

private:
    struct Entry {
        std::size_t answers = 0;  // this rank's own, and one for each child's subtree
        std::uint64_t sum = 0;
        std::function<void(std::uint64_t)> when_all;
    };

    /// Up the tree it has a subtree's sum, and down the tree the whole.
    struct Message {
        std::uint64_t number;
        std::uint64_t sum;
    };

    void count(Message arrive);
    void spread(Message news);

    TeamChannel& post_;
    int parent_;  // -1 at the root
    std::vector<int> children_;
    std::mutex mutex_;
    std::map<std::uint64_t, Entry> entries_;
};

}  // namespace tenon::base
