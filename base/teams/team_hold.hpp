#pragma once

#include "base/runtime/job.hpp"
#include "base/teams/team_state.hpp"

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
        if (!team_->members().is_world()) job_->while_running([this] { team_->close(); });
    }

    [[nodiscard]] Job& job() const { return *job_; }
    [[nodiscard]] TeamState& team() const { return *team_; }

private:
    std::shared_ptr<Job> job_;
    std::shared_ptr<TeamState> team_;
};

}  // namespace tenon::base
