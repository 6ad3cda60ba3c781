#include "framework/team/plan.hpp"

#include "utils/hash.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tenon::framework {
namespace {

std::string describe_routes(const Plan& plan, Operation operation) {
    std::vector<std::string> parts;
    const std::vector<SizeRule>& routes = plan.routes.at(operation);
    for (const SizeRule& route : routes) {
        std::string part = plan.name_on(route);
        if (&route != &routes.back()) part += " up to " + utils::describe_size(route.largest);
        if (route.rule != nullptr) part += " by " + route.rule->describe();
        parts.push_back(std::move(part));
    }
    return utils::join(parts, ", then ");
}

}  // namespace

std::string Plan::name_on(const SizeRule& route) const {
    return route.instance == SizeRule::nowhere
               ? "nothing"
               : instances.at(static_cast<std::size_t>(route.instance)).component->name();
}

std::string Plan::reason_for(const SizeRule& route) const {
    if (route.rule != nullptr) return "by " + route.rule->describe();
    if (route.instance == SizeRule::nowhere) return fmt::format("no component does it, with {}", selection.setting());
    return route.is_listed ? "listed in " + selection.setting() : "by priority, since no rule applies";
}

std::string Plan::explain() const {
    std::string text = selection.explain();
    // Each description, and the operations that share it.
    std::vector<std::pair<std::string, std::vector<std::string>>> ways;
    for (Operation operation = 0; operation < operation_count; ++operation) {
        if (routes.at(operation).empty()) continue;
        const std::string way = describe_routes(*this, operation);
        auto found = std::ranges::find(ways, way, [](const auto& one) { return one.first; });
        if (found == ways.end()) found = ways.insert(ways.end(), {way, {}});
        found->second.emplace_back(operation_names.at(operation));
    }
    if (ways.size() > 1 || ways.front().first != selection.chosen().front()) {
        for (const auto& [way, names] : ways) text += fmt::format("\n  for {}: {}", utils::join(names, ", "), way);
    }
    for (const Instance& instance : instances) {
        for (const auto& child : instance.children) {
            if (child) text += "\n" + child->explain();
        }
    }
    return text;
}

std::vector<const Plan*> TeamPlan::all() const {
    std::vector<const Plan*> plans = {&barrier, &coll};
    for (std::size_t next = 0; next < plans.size(); ++next) {
        for (const Instance& instance : plans[next]->instances) {
            for (const auto& child : instance.children) {
                if (child) plans.push_back(child.get());
            }
        }
    }
    return plans;
}

std::uint64_t TeamPlan::fingerprint() const {
    std::uint64_t hash = area_size;
    for (const Plan* plan : all()) {
        for (const Instance& instance : plan->instances)
            hash = utils::mix(utils::mix(hash, instance.component->name()), instance.offset);
        for (const std::vector<SizeRule>& routes : plan->routes) {
            for (const SizeRule& route : routes) {
                hash = utils::mix(utils::mix(hash, route.largest), static_cast<std::uint64_t>(route.instance));
                if (plan->may_delegate) hash = utils::mix(hash, route.rule != nullptr ? 1U : 2U);
            }
        }
    }
    return hash;
}

}  // namespace tenon::framework
