#pragma once

#include "framework/team/plan.hpp"
#include "framework/team/team_host.hpp"

#include <optional>

namespace tenon::framework {

/// The tenon_team of one component on one rank. It checks what the component passes, and translates its ranks.
class TeamServices {
public:
    TeamServices(const Instance& post, const TeamBinding& binding);
    TeamServices(const TeamServices&) = delete;
    TeamServices& operator=(const TeamServices&) = delete;
    ~TeamServices() = default;

    [[nodiscard]] const tenon_team* table() const { return &table_; }

    /// Nothing if that child does not work on this rank.
    [[nodiscard]] std::optional<TeamBinding> seat_of_child(std::size_t child) const;
    void adopt(std::size_t child, const tenon_child& table) { table_.children[child] = &table; }

private:
    template <class Body>
    static tenon_status serve_for(const tenon_team* table, Body body) noexcept;

    /// Throws if it is out of range.
    [[nodiscard]] int in_team(int rank) const;
    [[nodiscard]] int other_in_team(int rank) const;

    void add_signals();
    void add_transfers();
    void add_memory();

    const Instance& post_;
    TeamBinding binding_;
    const tenon_host* host_;
    std::size_t offset_;  // of the flags
    tenon_team table_{};
};

}  // namespace tenon::framework
