// The host's side of the pacer framework.
#pragma once

#include "framework/selection.hpp"
#include "framework/stack.hpp"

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
    ~PacerPolicy() = default;

    /// Throws Declined if the wrapper cannot create its object.
    void wrap(Component& wrapper);

    /// The message for a chunk that breaks the contract. The host cannot tell a wrapper's from the wrapped one's.
    [[nodiscard]] std::string blame(std::string_view deed, std::string_view clause) const;

    void add(const tenon_pacer_tensor& tensor) { component_.expect_ok(stack_.call(&T::add, &tensor), "add"); }

    /// Returns the pieces of the next chunk, or an empty span if nothing should be sent yet.
    std::span<const tenon_pacer_piece> next(const tenon_pacer_load& load);

private:
    using T = tenon_pacer_table;

    tenon_status create(const T& table, const tenon_host* host, void** pacer) const;

    Component& component_;
    const tenon_team_shape& shape_;
    std::string wrappers_;  // for `blame`
    Stack<T, &T::destroy> stack_;
};

}  // namespace tenon::framework
