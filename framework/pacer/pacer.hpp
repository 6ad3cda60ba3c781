// The host's side of the pacer framework.
#pragma once

#include "framework/selection.hpp"

#include <tenon/mca/pacer.h>

#include <span>

namespace tenon::framework {

const Framework& pacer_framework();

/// Queries the pacer components, without choosing one yet. `team` is the team's name, for messages.
Selection select_pacer(const Configuration& configuration, const tenon_team_shape& shape, std::string team);

/// A pacer component's object for one team. It exists on the team's rank 0, and decides which chunk goes next.
class PacerPolicy {
public:
    /// Throws Declined if the component cannot create its object.
    PacerPolicy(Component& component, const tenon_team_shape& shape);
    PacerPolicy(const PacerPolicy&) = delete;
    PacerPolicy& operator=(const PacerPolicy&) = delete;
    ~PacerPolicy() { table_.destroy(instance_); }

    [[nodiscard]] const std::string& name() const { return component_.name(); }

    void add(const tenon_pacer_tensor& tensor) { component_.expect_ok(table_.add(instance_, &tensor), "add"); }

    /// Returns the pieces of the next chunk, or an empty span if nothing should be sent yet.
    std::span<const tenon_pacer_piece> next(const tenon_pacer_load& load);

private:
    Component& component_;
    const tenon_pacer_table& table_;
    void* instance_ = nullptr;
};

}  // namespace tenon::framework
