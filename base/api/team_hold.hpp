#pragma once

#include "base/runtime/job.hpp"
#include "base/team/team_state.hpp"

#include <memory>

namespace tenon::base {

/// The program's hold on a team, which its handles, arrays and mailboxes share. It keeps the job's parts too, so those
/// can be destroyed after the Runtime.
class TeamHold {
public:
    TeamHold(std::shared_ptr<Job> job, std::shared_ptr<TeamState> team)
        : job_(std::move(job)), team_(std::move(team)) {}
    TeamHold(const TeamHold&) = delete;
    TeamHold& operator=(const TeamHold&) = delete;
    ~TeamHold() {
        if (!team_->group().is_world()) job_->while_running([this] { team_->close(); });
    }

    /// Opens another team of the same job, as TeamState::open_sibling does, and holds it.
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
