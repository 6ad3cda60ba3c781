#pragma once

#include "base/memory/allocation.hpp"
#include "base/memory/remote_memory.hpp"
#include "framework/barrier/barrier.hpp"
#include "framework/selection.hpp"

#include <memory>
#include <optional>

namespace tenon::base {

/// A team's barrier: the component that its ranks have agreed on, with the flags and services that it works with.
class TeamBarrier {
public:
    /// Collective.
    TeamBarrier(TeamState& team, const tenon_team_shape& shape);
    TeamBarrier(const TeamBarrier&) = delete;
    TeamBarrier& operator=(const TeamBarrier&) = delete;
    ~TeamBarrier() = default;

    [[nodiscard]] const framework::Selection& selection() const { return selection_; }

    void pass(std::uint64_t step);

private:
    bool try_candidate(TeamState& team, const std::string& name);
    static tenon_status signal(const tenon_team* services, std::int32_t rank, std::uint32_t flag, std::uint64_t value);

    RemoteMemory& memory_;
    Engine& engine_;
    tenon_team_shape shape_;
    tenon_team services_{};
    framework::Selection selection_;
    const tenon_host* host_ = nullptr;
    Block flags_;
    std::uint32_t flag_count_ = 0;
    std::optional<framework::Barrier> barrier_;
    std::uint64_t number_ = 0;
    bool is_cancelled_ = false;
};

}  // namespace tenon::base
