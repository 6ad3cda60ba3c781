#pragma once

#include "base/runtime/job.hpp"
#include "base/team/team_state.hpp"

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace tenon::base {

/// The program's reference to a team, shared by the Team handles and by the team's arrays, mailboxes and procedures.
/// Dropping the last reference closes the team, unless it is the world. The reference also keeps the Job alive, so
/// those objects can be destroyed after the Runtime.
class TeamHold {
public:
    TeamHold(std::shared_ptr<Job> job, std::shared_ptr<TeamState> team)
        : job_(std::move(job)), team_(std::move(team)) {}
    TeamHold(const TeamHold&) = delete;
    TeamHold& operator=(const TeamHold&) = delete;
    ~TeamHold() {
        if (!team_->group().is_world()) job_->while_running([this] { team_->close(); });
    }

    /// Opens another team of the same job with TeamState::open_sibling, and returns the first reference to it.
    [[nodiscard]] std::shared_ptr<TeamHold> open_sibling(std::vector<int> in_world, std::uint64_t id) const {
        return std::make_shared<TeamHold>(job_, team_->open_sibling(std::move(in_world), id));
    }

    [[nodiscard]] Job& job() const { return *job_; }
    [[nodiscard]] TeamState& team() const { return *team_; }

private:
    std::shared_ptr<Job> job_;
    std::shared_ptr<TeamState> team_;
};

}  // namespace tenon::base
