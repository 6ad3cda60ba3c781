#pragma once

#include "base/collectives/team_post.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

namespace tenon::base {

/// Finds out, with nobody waiting, when all ranks of a team have answered to a number. Answers gather up a tree and the
/// news comes back down, as ranks poll. If every rank answers to A before B, every rank hears of A before B.
class RollCall {
public:
    explicit RollCall(TeamPost& post);

    /// Once on each rank for a number. `when_all` runs on any thread, perhaps this one now, and must not wait.
    void answer(std::uint64_t number, std::function<void()> when_all);

    void hear(const Packet& packet);

    /// Whether news that this rank owes its children is still queued here.
    [[nodiscard]] bool owes_news() const;

private:
    struct Entry {
        std::size_t answers = 0;  // this rank's own, and one for each child's subtree
        std::function<void()> when_all;
    };

    void count(std::uint64_t number);
    void spread(std::uint64_t number);

    TeamPost& post_;
    int parent_;  // -1 at the root
    std::vector<int> children_;
    std::mutex mutex_;
    std::map<std::uint64_t, Entry> entries_;
};

}  // namespace tenon::base
