#pragma once

#include "base/staging/file.hpp"

#include <tenon/team.hpp>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace tenon::base {

/// A team at work on files, where any rank's step may fail, and all must hear of it. Its calls are collective unless
/// they say otherwise.
class StagingGroup {
public:
    explicit StagingGroup(Team team);

    [[nodiscard]] const Team& team() const { return team_; }
    [[nodiscard]] int rank() const { return team_.rank(); }

    /// If `step` throws on any rank, all throw the lowest one's error, as StagingFailed.
    void together(const std::function<void()>& step) const;

    [[nodiscard]] std::string share(std::string text, int root) const;

    /// For each rank, the lowest that sees the same directory. It is made if it is missing.
    [[nodiscard]] std::vector<int> leaders_of(const Path& directory) const;

    /// Not collective. Whether no lower rank of this node has the same leader.
    [[nodiscard]] bool is_first_on_node(const std::vector<int>& leaders) const;

    /// Not collective. Returns once `holds`, which it asks now and then. It notices a job that fails.
    void await(const std::function<bool()>& holds) const;

    /// The same for a file that another rank has written. Throws Error after `stage_timeout`.
    void await_file(const Path& file, const std::function<bool()>& is_there) const;

private:
    Team team_;
    TeamState& state_;
};

}  // namespace tenon::base
