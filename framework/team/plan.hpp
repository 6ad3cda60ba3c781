// Which component serves what for a team. A plan is the same on all its ranks, and making one sends nothing.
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

    /// Components that some rank cannot use, as FRAMEWORK_NAME, with the reasons.
    std::map<std::string, std::string> bans = {};
};

struct Plan;

/// A component that is used.
struct Instance {
    Component* component;
    std::uint32_t flags;
    std::size_t offset;  ///< of its flags in the team's area; its shared bytes follow them
    std::unique_ptr<const Groups> groups = {};
    std::array<std::unique_ptr<const Plan>, TENON_CHILD_COUNT> children = {};
};

/// What serves an operation, for the sizes above the previous route's.
struct SizeRule {
    static constexpr int nowhere = -1;

    std::size_t largest;
    int post;
    const Rule* rule;  ///< that has chosen it, or null
};

/// For one framework.
struct Plan {
    [[nodiscard]] const SizeRule& route(Operation operation, std::size_t size) const {
        const SizeRule* route = routes[operation].data();
        while (size > route->largest) ++route;
        return *route;
    }

    /// The component's name, or "nothing".
    [[nodiscard]] std::string name_on(const SizeRule& route) const;
    [[nodiscard]] std::string reason_for(const SizeRule& route) const;

    /// The candidates, the routes, and the same for each child.
    [[nodiscard]] std::string explain() const;

    Selection selection;
    std::vector<Instance> posts = {};
    std::array<std::vector<SizeRule>, operation_count> routes = {};  ///< the last of each takes any size
    std::vector<std::string> fallbacks = {};                         ///< warnings of wishes that could not be met
};

struct TeamPlan {
    /// Throws SettingError if a framework has no component that can run. Even then, `answers` gets what the components
    /// have answered in each choice, children's included.
    static TeamPlan make(const Configuration& configuration, const PlanInputs& inputs,
                         std::vector<Selection>* answers = nullptr);

    /// The two, and their children's.
    [[nodiscard]] std::vector<const Plan*> all() const;

    /// Equal for plans that work together.
    [[nodiscard]] std::uint64_t fingerprint() const;

    std::size_t area_size;  ///< that each rank needs
    Plan barrier;
    Plan coll;
};

}  // namespace tenon::framework
