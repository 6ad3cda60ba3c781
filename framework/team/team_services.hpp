#pragma once

#include "framework/team/plan.hpp"
#include "framework/team/team_host.hpp"

#include <optional>

namespace tenon::framework {

/// Implements the tenon_team table (team.h) for one component on one rank. It checks the component's arguments,
/// translates its ranks to team ranks, and calls the TeamHost.
class TeamServices {
public:
    TeamServices(const Instance& instance, const TeamBinding& binding);
    TeamServices(const TeamServices&) = delete;
    TeamServices& operator=(const TeamServices&) = delete;
    ~TeamServices() = default;

    [[nodiscard]] const tenon_team* table() const { return &table_; }

    /// The ranks that the child runs on. Empty if there is no such child, or this rank is not among its ranks.
    [[nodiscard]] std::optional<TeamBinding> binding_of_child(std::size_t child) const;
    void adopt(std::size_t child, const tenon_child& table) { table_.children[child] = &table; }

private:
    template <class Body>
    static tenon_status serve_for(const tenon_team* table, Body body) noexcept;

    [[noreturn, gnu::cold]] void throw_out_of_range(const char* what, std::int64_t number, std::int64_t count,
                                                    const char* clause) const;

    /// Translates one of the component's ranks to a team rank. Throws Error if it is out of range.
    [[nodiscard]] int in_team(int rank) const;
    [[nodiscard]] int other_in_team(int rank) const;

    void add_signals();
    void add_transfers();
    void add_memory();

    const Instance& instance_;
    TeamBinding binding_;
    const tenon_host* host_;
    std::size_t offset_;  // of the component's flags, in each rank's memory
    tenon_team table_{};
};

}  // namespace tenon::framework
