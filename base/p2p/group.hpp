#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace tenon::base {

/// Translates between a team's ranks and the world's, as an MPI group does.
class Group {
public:
    /// The world itself, which needs no table.
    Group(int own, int size) : rank_(own), size_(size) {}

    Group(int own_in_world, std::vector<int> in_world)
        : size_(static_cast<int>(in_world.size())), in_world_(std::move(in_world)) {
        for (int rank = 0; rank < size_; ++rank) by_world_.emplace_back(this->in_world(rank), rank);
        std::ranges::sort(by_world_);
        rank_ = from_world(own_in_world);
    }

    [[nodiscard]] int rank() const noexcept { return rank_; }
    [[nodiscard]] int size() const noexcept { return size_; }
    [[nodiscard]] bool is_world() const noexcept { return in_world_.empty(); }

    [[nodiscard]] int in_world(int rank) const noexcept {
        return is_world() ? rank : in_world_[static_cast<std::size_t>(rank)];
    }

    /// Returns -1 if that rank of the world is not a member.
    [[nodiscard]] int from_world(int rank) const noexcept {
        if (is_world()) [[likely]]
            return rank;
        const auto found = std::ranges::lower_bound(by_world_, std::pair(rank, 0));
        return found != by_world_.end() && found->first == rank ? found->second : -1;
    }

    /// For messages: "rank 1", or "rank 1 (rank 5 of the world)".
    [[nodiscard]] std::string name_of(int rank) const {
        if (is_world()) return fmt::format("rank {}", rank);
        return fmt::format("rank {} (rank {} of the world)", rank, in_world(rank));
    }

private:
    int rank_ = 0;
    int size_;
    std::vector<int> in_world_;
    std::vector<std::pair<int, int>> by_world_;
};

}  // namespace tenon::base
