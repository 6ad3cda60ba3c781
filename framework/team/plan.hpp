// A team's plan says which barrier or coll component runs each operation at each size. Every rank computes the same
// plan from the same inputs, without communication.
//
// The team's "area" is a block at the same offset in each rank's memory. It holds every component's flags and shared
// bytes.
#pragma once

#include "framework/selection.hpp"
#include "framework/team/groups.hpp"
#include "framework/team/rules.hpp"

#include <array>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace tenon::framework {

/// All that a plan depends on, besides the configuration.
struct PlanInputs {
    std::string team;  ///< for messages: "the world team"
    tenon_team_shape shape;
    std::string transport;
    std::function<Groups(std::uint32_t grouping, int largest)> divide;

    /// Components that some rank cannot use: FRAMEWORK_NAME, and the reason.
    std::map<std::string, std::string> bans = {};
};

struct Plan;

/// A component that the plan uses, and its part of the team's area. A composite also has groups, and its children's
/// plans. A wrapper has only a flat child.
struct Instance {
    Component* component;
    std::uint32_t flags;
    std::size_t offset;    ///< of its flags in the team's area; its shared bytes follow them
    std::size_t size = 0;  ///< of its part of the area. Under mca_validate that ends with a flag of the validator's
    std::unique_ptr<const Groups> groups = {};
    std::array<std::unique_ptr<const Plan>, TENON_CHILD_COUNT> children = {};
};

/// Selects the component for one operation, for sizes above the previous SizeRule's `largest` and up to this one's.
struct SizeRule {
    static constexpr int nowhere = -1;

    std::size_t largest;
    /// An index into Plan::instances, or `nowhere` if no component does the operation.
    int instance;
    const Rule* rule;        ///< the user's rule that made this choice, or null
    bool delegates = false;  ///< the component stands for the MPI's own call
    bool is_listed = false;  ///< the framework's list has made this choice, unless a rule has
};

/// The plan for one framework: barrier or coll.
struct Plan {
    [[nodiscard]] const SizeRule& route(Operation operation, std::size_t size) const {
        const SizeRule* route = routes[operation].data();
        while (size > route->largest) ++route;
        return *route;
    }

    /// The name of the component that `route` selects, or "nothing".
    [[nodiscard]] std::string name_on(const SizeRule& route) const;
    [[nodiscard]] std::string reason_for(const SizeRule& route) const;

    /// The text for mca_explain: the candidates, the choice for each operation and size, and the same for each child.
    [[nodiscard]] std::string explain() const;

    Selection selection;
    std::vector<Instance> instances = {};
    std::array<std::vector<SizeRule>, operation_count> routes = {};  ///< by rising size; the last takes any size
    std::vector<std::string> fallbacks = {};                         ///< warnings about settings that were not followed
    std::vector<std::string> quiet_fallbacks = {};  ///< the same for added rules, which need no warning
    bool may_delegate = false;                      ///< some willing component stands for the MPI
};

/// A team's plans for both frameworks.
struct TeamPlan {
    /// Throws SettingError if a framework has no component that can run. Even then, `answers` gets every Selection that
    /// was made, including those for children.
    static TeamPlan make(const Configuration& configuration, const PlanInputs& inputs,
                         std::vector<Selection>* answers = nullptr);

    /// The barrier plan, the coll plan and the plans of their children.
    [[nodiscard]] std::vector<const Plan*> all() const;

    /// A hash that is equal on ranks whose plans are compatible.
    [[nodiscard]] std::uint64_t fingerprint() const;

    std::size_t area_size;  ///< the bytes of the team's area on each rank
    Plan barrier;
    Plan coll;
    std::map<const Component*, std::uint64_t> offers = {};  ///< a hash of what each willing component has answered
};

}  // namespace tenon::framework
