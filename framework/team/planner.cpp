// Implements TeamPlan::make. For each operation and size, the first matching rule chooses the component. Without a
// usable rule, the order in the list decides, or else the highest priority.
//
// A wrapper competes as any other component does. What it wraps is planned anew, without it and the wrappers before it.
#include "framework/barrier/barrier.hpp"
#include "framework/coll/coll.hpp"
#include "framework/team/plan.hpp"
#include "utils/hash.hpp"
#include "utils/pages.hpp"
#include "utils/spelling.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <set>

namespace tenon::framework {
namespace {

constexpr std::size_t any_size = std::numeric_limits<std::size_t>::max();
constexpr std::size_t largest_queried_size = std::size_t{1} << 40;

/// The state that all planners of one team share, including those of composites' children.
struct PlannerState {
    const Configuration& configuration;
    const PlanInputs& inputs;
    std::vector<Selection>* answers;
    std::size_t area_size = 0;
    std::map<const Component*, std::uint64_t> offers = {};
};

/// Plans one framework for some ranks: a whole team, or those of a composite's child.
class Planner {
public:
    /// The choice is made for the first of `shapes`. A child that runs on groups must also accept the other shapes.
    Planner(PlannerState& state, const Framework& framework, std::vector<tenon_team_shape> shapes)
        : state_(state), framework_(framework), shapes_(std::move(shapes)) {}

    Plan for_team() {
        rules_ = state_.configuration.rules();
        return plan(state_.inputs.team, "");
    }

private:
    struct Candidate {
        Component* component;
        tenon_team_offer offer;
        bool has_priority_for;

        [[nodiscard]] bool wraps() const {
            return offer.grouping == TENON_GROUPING_NONE &&
                   (component->wraps() || offer.children[TENON_CHILD_FLAT] != nullptr);
        }
    };

    [[nodiscard]] bool is_for_barriers() const { return &framework_ == &barrier_framework(); }

    Plan plan(const std::string& subject, const std::string& list) {
        list_ = list;
        Selection selection(
            state_.configuration, framework_, subject, [this](Component& one) { return query_component(one); }, list);
        if (state_.answers != nullptr) state_.answers->push_back(selection);
        for (const std::size_t area_before = state_.area_size;; state_.area_size = area_before) {
            if (selection.ranked_with_wrappers().empty()) selection.fail();
            Plan plan{selection};
            try {
                fill(plan);
            } catch (const ChildUnavailable& unavailable) {
                selection.decline(unavailable.name, unavailable.reason);
                if (!selection.lists(unavailable.name))
                    warnings_.push_back(
                        fmt::format("'{}' is not used, because {}", unavailable.name, unavailable.reason));
                continue;
            }
            if (plan.instances.empty()) selection.fail();
            for (const Instance& instance : plan.instances) plan.selection.choose(instance.component->name());
            plan.fallbacks.insert(plan.fallbacks.end(), warnings_.begin(), warnings_.end());
            for (std::string& warning : plan.selection.fallbacks()) plan.fallbacks.push_back(std::move(warning));
            return plan;
        }
    }

    int query_component(Component& component) {
        if (const auto ban = state_.inputs.bans.find(component.host().owner()); ban != state_.inputs.bans.end())
            throw Declined(ban->second);
        if (above_.contains(&component)) throw Excluded();
        tenon_team_offer offer = valid_offer(component, shapes_.front());
        if (is_child_ && offer.grouping != TENON_GROUPING_NONE) throw Declined("a composite cannot be another's child");
        if (offer.delegates != 0 && (is_child_ || !above_.empty() || shapes_.front().guest == 0))
            throw Declined("the MPI takes only whole calls on a communicator");
        for (const tenon_team_shape& shape : std::span(shapes_).subspan(1)) {
            const tenon_team_offer other = valid_offer(component, shape);
            offer.flag_count = std::max(offer.flag_count, other.flag_count);
            offer.shared_size = std::max(offer.shared_size, other.shared_size);
        }
        for (const char* list : offer.children) {
            if (list != nullptr) check_names_in(fmt::format("{}_{}", component.host().owner(), list));
        }
        candidates_.emplace(component.name(), Candidate{&component, offer, component.table().has("priority_for")});
        return offer.priority;
    }

    /// Throws Declined, after a warning, for an offer that breaks the contract.
    tenon_team_offer valid_offer(Component& component, const tenon_team_shape& shape) {
        try {
            const tenon_team_offer offer = query_offer(component, shape);
            vet_offer(component, offer, state_.configuration.parameters());
            for (const auto member : {static_cast<std::uint32_t>(offer.priority), offer.flag_count, offer.shared_size,
                                      offer.grouping, static_cast<std::uint32_t>(offer.largest_group)})
                note_answer(component, member);
            return offer;
        } catch (const FaultyOffer& faulty) {
            if (!state_.configuration.filter(framework_).prefers(component.name()))
                warnings_.push_back(fmt::format("'{}' is not used: {}", component.name(), faulty.what()));
            throw;
        }
    }

    /// Only the team's own questions count. How often a child is asked depends on the plan, which rules may change.
    void note_answer(const Component& component, std::uint64_t answer) const {
        if (is_child_ || !above_.empty()) return;
        std::uint64_t& hash = state_.offers[&component];
        hash = utils::mix(hash, answer);
    }

    void check_names_in(const std::string& list) {
        const params::Parameter& parameter = state_.configuration.parameters().at(list);
        const std::vector<std::string> installed = state_.configuration.catalog().names(framework_);
        const Filter filter(parameter);
        for (const std::string& name : filter.names()) {
            if (std::ranges::count(installed, name) != 0) continue;
            warnings_.push_back(fmt::format("{}: {} is not installed.{}", parameter.describe(), utils::quote(name),
                                            utils::suggestion(name, installed)));
        }
    }

    void fill(Plan& plan) {
        std::vector<const Candidate*> ranked;
        for (const std::string& name : plan.selection.ranked_with_wrappers()) ranked.push_back(&candidates_.at(name));
        plan.may_delegate = std::ranges::any_of(ranked, [](const Candidate* one) { return one->offer.delegates != 0; });
        const std::set<std::size_t> bounds = size_bounds();
        for (Operation operation = 0; operation < operation_count; ++operation) {
            if ((operation == barrier_operation) != is_for_barriers()) continue;
            if (!has_size(operation)) add_route(plan, ranked, operation, any_size);
            for (auto bound = bounds.begin(); has_size(operation) && bound != bounds.end(); ++bound) {
                add_route(plan, ranked, operation, *bound);
            }
        }
    }

    /// The sizes at which the choice may change.
    [[nodiscard]] std::set<std::size_t> size_bounds() const {
        std::set<std::size_t> bounds = {any_size};
        for (std::size_t power = 1; power <= largest_queried_size && !is_for_barriers(); power *= 2)
            bounds.insert(power);
        for (const Rule& rule : rules_) bounds.insert({rule.ranges.front().least - 1, rule.ranges.front().most});
        bounds.erase(0);
        return bounds;
    }

    [[nodiscard]] int priority_for(const Candidate& candidate, Operation operation, std::size_t size) const {
        Component& component = *candidate.component;
        if (!candidate.has_priority_for) return std::max(0, candidate.offer.priority);
        const std::size_t power = has_size(operation) ? std::bit_ceil(std::min(size, 2 * largest_queried_size)) : 0;
        return component.table().as<tenon_coll_table>().priority_for(component.host().table(), &shapes_.front(),
                                                                     operation, power);
    }

    void add_route(Plan& plan, std::span<const Candidate* const> ranked, Operation operation, std::size_t largest) {
        const Rule* rule = find_rule(rules_, {operation, largest, shapes_.front(), state_.inputs.transport});
        const Candidate* best = rule == nullptr ? nullptr : candidate_for_rule(*rule, plan, operation, largest);
        if (best == nullptr) rule = nullptr;
        int highest = -1;
        for (const Candidate* candidate : ranked) {
            if (best != nullptr && (rule != nullptr || plan.selection.lists(best->component->name()))) break;
            if (const int priority = priority_for(*candidate, operation, largest); priority > highest) {
                best = candidate;
                highest = priority;
            }
        }
        const SizeRule route{
            largest, best == nullptr ? SizeRule::nowhere : instance_index(plan, *best), rule,
            best != nullptr && best->offer.delegates != 0,
            best == nullptr ? plan.selection.is_listed() : plan.selection.lists(best->component->name())};
        std::vector<SizeRule>& routes = plan.routes.at(operation);
        if (!routes.empty() && routes.back().instance == route.instance && routes.back().rule == rule)
            routes.pop_back();
        routes.push_back(route);
    }

    /// The first of the rule's components that can run this operation, or null.
    const Candidate* candidate_for_rule(const Rule& rule, Plan& plan, Operation operation, std::size_t size) const {
        for (const std::string& name : rule.components) {
            // Configuration has warned about it.
            const Component* const component = state_.configuration.catalog().find(framework_, name);
            if (component == nullptr || above_.contains(component)) continue;
            try {
                const Candidate& candidate = candidates_.at(plan.selection.willing(name).name());
                if (priority_for(candidate, operation, size) >= 0) return &candidate;
                throw Declined(fmt::format("it does not do {}", operation_names.at(operation)));
            } catch (const Declined& declined) {
                std::string warning = fmt::format("{}: '{}' cannot run for {} ({}), so the next choice is used.",
                                                  rule.describe(), name, plan.selection.subject(), declined.what());
                std::vector<std::string>& so_far = rule.is_added ? plan.quiet_fallbacks : plan.fallbacks;
                if (std::ranges::count(so_far, warning) == 0) so_far.push_back(std::move(warning));
            }
        }
        return nullptr;
    }

    int instance_index(Plan& plan, const Candidate& candidate) {
        const auto found = std::ranges::find(plan.instances, candidate.component, &Instance::component);
        if (found != plan.instances.end()) return static_cast<int>(found - plan.instances.begin());

        const tenon_team_offer& offer = candidate.offer;
        Instance& instance =
            plan.instances.emplace_back(Instance{candidate.component, offer.flag_count, state_.area_size});
        const std::size_t flags = std::size_t{offer.flag_count} + (candidate.component->host().validates() ? 1 : 0);
        const std::size_t size =
            flags * sizeof(tenon_flag) + utils::round_up(offer.shared_size, utils::false_sharing_size);
        instance.size = std::max(size, utils::false_sharing_size);  // never 0: the offset is also the object's id
        state_.area_size += instance.size;
        if (offer.grouping != TENON_GROUPING_NONE) add_children(instance, offer);
        if (candidate.wraps()) add_wrapped(instance, offer, plan.selection);
        return static_cast<int>(plan.instances.size() - 1);
    }

    void add_children(Instance& instance, const tenon_team_offer& offer) {
        Groups groups = state_.inputs.divide(offer.grouping, offer.largest_group);
        groups.shape_of_leaders.guest = shapes_.front().guest;
        for (tenon_team_shape& shape : groups.shapes) shape.guest = shapes_.front().guest;
        instance.groups = std::make_unique<Groups>(std::move(groups));
        std::vector<tenon_team_shape> group_shapes = instance.groups->shapes;
        std::ranges::sort(group_shapes, std::greater(), &tenon_team_shape::ranks);
        group_shapes.erase(std::ranges::unique(group_shapes, {}, &tenon_team_shape::ranks).begin(), group_shapes.end());
        const std::array<std::vector<tenon_team_shape>, TENON_CHILD_COUNT> shapes = {
            group_shapes, {instance.groups->shape_of_leaders}, shapes_};
        constexpr std::array roles = {"groups", "leaders", "other operations"};

        for (std::size_t child = 0; child < TENON_CHILD_COUNT; ++child) {
            if (offer.children[child] == nullptr) continue;
            Planner planner(state_, framework_, shapes.at(child));
            planner.is_child_ = true;
            planner.above_ = above_;
            planner.plan_child(instance, child,
                               fmt::format("the {} of {}", roles.at(child), instance.component->name()),
                               list_of_child(instance, offer.children[child]));
        }
    }

    void add_wrapped(Instance& instance, const tenon_team_offer& offer, const Selection& selection) {
        Planner planner(state_, framework_, shapes_);
        planner.is_child_ = is_child_;
        planner.above_ = above_;
        for (const std::string& name : selection.ranked_with_wrappers()) {
            const Candidate& earlier = candidates_.at(name);
            if (earlier.wraps()) planner.above_.insert(earlier.component);
            if (earlier.component == instance.component) break;
        }
        const char* const own_list = offer.children[TENON_CHILD_FLAT];
        if (own_list == nullptr) planner.rules_ = rules_;
        planner.plan_child(instance, TENON_CHILD_FLAT,
                           fmt::format("{} beneath {}", selection.subject(), instance.component->name()),
                           own_list == nullptr ? list_ : list_of_child(instance, own_list));
    }

    static std::string list_of_child(const Instance& parent, const char* parameter) {
        return fmt::format("{}_{}", parent.component->host().owner(), parameter);
    }

    void plan_child(Instance& parent, std::size_t child, const std::string& subject, const std::string& list) {
        try {
            parent.children.at(child) = std::make_unique<Plan>(plan(subject, list));
        } catch (const Error& error) {
            throw ChildUnavailable{parent.component->name(), error.what()};
        }
    }

    /// Thrown when no component can be a composite's child. The planner then declines the composite, and starts again.
    struct ChildUnavailable {
        std::string name;
        std::string reason;
    };

    PlannerState& state_;
    const Framework& framework_;
    std::vector<tenon_team_shape> shapes_;
    std::span<const Rule> rules_;
    bool is_child_ = false;  // of a composite
    std::string list_;
    std::set<const Component*> above_;  // the wrappers that a call has passed before it gets here
    std::vector<std::string> warnings_;
    std::map<std::string, Candidate> candidates_;
};

}  // namespace

TeamPlan TeamPlan::make(const Configuration& configuration, const PlanInputs& inputs, std::vector<Selection>* answers) {
    PlannerState state{configuration, inputs, answers};
    Plan barrier = Planner(state, barrier_framework(), {inputs.shape}).for_team();
    Plan coll = Planner(state, coll_framework(), {inputs.shape}).for_team();
    return {state.area_size, std::move(barrier), std::move(coll), std::move(state.offers)};
}

}  // namespace tenon::framework
