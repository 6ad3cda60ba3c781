#pragma once

#include "base/staging/file.hpp"

#include <tenon/team.hpp>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace tenon::base {

/// Coordinates file operations across a team, so that a step that fails on one rank fails on all. The calls that follow
/// the getters are collective, unless their comments say otherwise.
class StagingGroup {
public:
    explicit StagingGroup(Team team);

    [[nodiscard]] const Team& team() const { return team_; }
    [[nodiscard]] int rank() const { return team_.rank(); }

    /// Runs `step` on every rank. If it throws on any, all ranks throw the error of the lowest such rank, as
    /// StagingFailed.
    void together(const std::function<void()>& step) const;

    /// Broadcasts `text` from `root`.
    [[nodiscard]] std::string share(std::string text, int root) const;

    /// Returns a number that exactly those ranks share which see the same physical directory. Creates the directory if
    /// it is missing. With `may_be_read_only`, a rank that cannot write there gets a number of its own, and no error.
    [[nodiscard]] int color_of(const Path& directory, bool may_be_read_only = false) const;

    /// Like `color_of`, but returns each rank's leader, which is the lowest rank that sees the same directory.
    [[nodiscard]] std::vector<int> leaders_of(const Path& directory, bool may_be_read_only = false) const;

    /// Not collective. Whether this rank is the lowest on its node among those that have the same leader.
    [[nodiscard]] bool is_first_on_node(const std::vector<int>& leaders) const;

    /// Not collective. Waits until `holds` returns true, and tests it at growing intervals of up to a second. Throws if
    /// the job fails meanwhile.
    void await(const std::function<bool()>& holds) const;

    /// Not collective. Like `await`, for a file that another rank has written. Throws Error after `stage_timeout`.
    void await_file(const Path& file, const std::function<bool()>& is_there) const;

private:
    Team team_;
    TeamState& state_;
};

}  // namespace tenon::base
