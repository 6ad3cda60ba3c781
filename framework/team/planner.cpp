// TeamPlan::make.
#include "framework/barrier/barrier.hpp"
#include "framework/coll/coll.hpp"
#include "framework/team/plan.hpp"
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
constexpr std::size_t largest_rated = std::size_t{1} << 40;

/// What all planners of one team work on.
struct Draft {
    const Configuration& configuration;
    const PlanInputs& inputs;
    std::vector<Selection>* answers;
    std::size_t area_size = 0;
};

/// Plans one framework for some ranks: a whole team, or those of a composite's child.
class Planner {
public:
    /// The choice is made for the first of `shapes`. A child that works on groups has to accept the others too.
    Planner(Draft& draft, const Framework& framework, std::vector<tenon_team_shape> shapes)
        : draft_(draft), framework_(framework), shapes_(std::move(shapes)) {}

    Plan for_team() {
        rules_ = draft_.configuration.rules();
        return plan(draft_.inputs.team, "");
    }

private:
    struct Candidate {
        Component* component;
        tenon_team_offer offer;
        bool rates;
    };

    [[nodiscard]] bool is_for_barriers() const { return &framework_ == &barrier_framework(); }

    Plan plan(const std::string& subject, const std::string& list) {
        Selection selection(
            draft_.configuration, framework_, subject, [this](Component& one) { return ask(one); }, list);
        if (draft_.answers != nullptr) draft_.answers->push_back(selection);
        for (const std::size_t area_before = draft_.area_size;; draft_.area_size = area_before) {
            if (selection.ranked().empty()) selection.fail();
            Plan plan{selection};
            try {
                fill(plan);
            } catch (const Unstaffed& unstaffed) {
                selection.decline(unstaffed.name, unstaffed.reason);
                if (!selection.is_listed())
                    warnings_.push_back(fmt::format("'{}' is not used, because {}", unstaffed.name, unstaffed.reason));
                continue;
            }
            if (plan.posts.empty()) selection.fail();
            for (const Instance& post : plan.posts) plan.selection.choose(post.component->name());
            plan.fallbacks.insert(plan.fallbacks.end(), warnings_.begin(), warnings_.end());
            for (std::string& warning : plan.selection.fallbacks()) plan.fallbacks.push_back(std::move(warning));
            return plan;
        }
    }

    int ask(Component& component) {
        if (const auto ban = draft_.inputs.bans.find(component.host().owner()); ban != draft_.inputs.bans.end())
            throw Declined(ban->second);
        const auto query = is_for_barriers() ? query_offer<tenon_barrier_table> : query_offer<tenon_coll_table>;
        tenon_team_offer offer = query(component, shapes_.front());
        if (is_child_ && offer.grouping != TENON_GROUPING_NONE) throw Declined("a composite cannot be another's child");
        for (const tenon_team_shape& shape : std::span(shapes_).subspan(1)) {
            const tenon_team_offer other = query(component, shape);
            offer.flag_count = std::max(offer.flag_count, other.flag_count);
            offer.shared_size = std::max(offer.shared_size, other.shared_size);
        }
        for (const char* list : offer.children) {
            if (list != nullptr) check_names_in(fmt::format("{}_{}", component.host().owner(), list));
        }
        candidates_.emplace(component.name(), Candidate{&component, offer, component.table().has("priority_for")});
        return offer.priority;
    }

    void check_names_in(const std::string& list) {
        const params::Parameter& parameter = draft_.configuration.parameters().at(list);
        const std::vector<std::string> installed = draft_.configuration.catalog().names(framework_);
        const Filter filter = filter_in(parameter);
        for (const std::string& name : filter.names()) {
            if (std::ranges::count(installed, name) != 0) continue;
            warnings_.push_back(fmt::format("{}: {} is not installed.{}", parameter.describe(), utils::quote(name),
                                            utils::suggestion(name, installed)));
        }
    }

    void fill(Plan& plan) {
        std::vector<const Candidate*> ranked;
        for (const std::string& name : plan.selection.ranked()) ranked.push_back(&candidates_.at(name));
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
        for (std::size_t power = 1; power <= largest_rated && !is_for_barriers(); power *= 2) bounds.insert(power);
        for (const Rule& rule : rules_) bounds.insert({rule.ranges.front().least - 1, rule.ranges.front().most});
        bounds.erase(0);
        return bounds;
    }

    [[nodiscard]] int priority_for(const Candidate& candidate, Operation operation, std::size_t size) const {
        Component& component = *candidate.component;
        if (!candidate.rates) return std::max(0, candidate.offer.priority);
        const std::size_t power = has_size(operation) ? std::bit_ceil(std::min(size, 2 * largest_rated)) : 0;
        return component.table().as<tenon_coll_table>().priority_for(component.host().table(), &shapes_.front(),
                                                                     operation, power);
    }

    void add_route(Plan& plan, std::span<const Candidate* const> ranked, Operation operation, std::size_t largest) {
        const Rule* rule = find_rule(rules_, {operation, largest, shapes_.front(), draft_.inputs.transport});
        const Candidate* best = rule == nullptr ? nullptr : follow(*rule, plan, operation, largest);
        if (best == nullptr) rule = nullptr;
        int highest = -1;
        for (const Candidate* candidate : ranked) {
            if (best != nullptr && (rule != nullptr || plan.selection.is_listed())) break;
            if (const int priority = priority_for(*candidate, operation, largest); priority > highest) {
                best = candidate;
                highest = priority;
            }
        }
        const SizeRule route{largest, best == nullptr ? SizeRule::nowhere : post_of(plan, *best), rule};
        std::vector<SizeRule>& routes = plan.routes.at(operation);
        if (!routes.empty() && routes.back().post == route.post && routes.back().rule == rule) routes.pop_back();
        routes.push_back(route);
    }

    /// Null if none of its components can run.
    const Candidate* follow(const Rule& rule, Plan& plan, Operation operation, std::size_t size) const {
        for (const std::string& name : rule.components) {
            if (draft_.configuration.catalog().find(framework_, name) == nullptr) continue;  // it has had its warning
            try {
                const Candidate& candidate = candidates_.at(plan.selection.willing(name).name());
                if (priority_for(candidate, operation, size) >= 0) return &candidate;
                throw Declined(fmt::format("it does not do {}", operation_names.at(operation)));
            } catch (const Declined& declined) {
                std::string warning = fmt::format("{}: '{}' cannot run for {} ({}), so the next choice is used.",
                                                  rule.describe(), name, plan.selection.subject(), declined.what());
                if (std::ranges::count(plan.fallbacks, warning) == 0) plan.fallbacks.push_back(std::move(warning));
            }
        }
        return nullptr;
    }

    int post_of(Plan& plan, const Candidate& candidate) {
        const auto found = std::ranges::find(plan.posts, candidate.component, &Instance::component);
        if (found != plan.posts.end()) return static_cast<int>(found - plan.posts.begin());

        const tenon_team_offer& offer = candidate.offer;
        Instance& post = plan.posts.emplace_back(Instance{candidate.component, offer.flag_count, draft_.area_size});
        const std::size_t size =
            offer.flag_count * sizeof(tenon_flag) + utils::round_up(offer.shared_size, utils::false_sharing_size);
        draft_.area_size += std::max(size, utils::false_sharing_size);  // its offset is its id
        if (offer.grouping != TENON_GROUPING_NONE) add_children(post, offer);
        return static_cast<int>(plan.posts.size() - 1);
    }

    void add_children(Instance& post, const tenon_team_offer& offer) {
        post.groups = std::make_unique<Groups>(draft_.inputs.divide(offer.grouping, offer.largest_group));
        std::vector<tenon_team_shape> group_shapes = post.groups->shapes;
        std::ranges::sort(group_shapes, std::greater(), &tenon_team_shape::ranks);
        group_shapes.erase(std::ranges::unique(group_shapes, {}, &tenon_team_shape::ranks).begin(), group_shapes.end());
        const std::array<std::vector<tenon_team_shape>, TENON_CHILD_COUNT> shapes = {
            group_shapes, {post.groups->shape_of_leaders}, shapes_};
        constexpr std::array roles = {"groups", "leaders", "other operations"};

        for (std::size_t child = 0; child < TENON_CHILD_COUNT; ++child) {
            if (offer.children[child] == nullptr) continue;
            Planner planner(draft_, framework_, shapes.at(child));
            planner.is_child_ = true;
            try {
                post.children.at(child) = std::make_unique<Plan>(
                    planner.plan(fmt::format("the {} of {}", roles.at(child), post.component->name()),
                                 fmt::format("{}_{}", post.component->host().owner(), offer.children[child])));
            } catch (const Error& error) {
                throw Unstaffed{post.component->name(), error.what()};
            }
        }
    }

    /// A composite for which no child can be found.
    struct Unstaffed {
        std::string name;
        std::string reason;
    };

    Draft& draft_;
    const Framework& framework_;
    std::vector<tenon_team_shape> shapes_;
    std::span<const Rule> rules_;
    bool is_child_ = false;
    std::vector<std::string> warnings_;
    std::map<std::string, Candidate> candidates_;
};

}  // namespace

TeamPlan TeamPlan::make(const Configuration& configuration, const PlanInputs& inputs, std::vector<Selection>* answers) {
    Draft draft{configuration, inputs, answers};
    Plan barrier = Planner(draft, barrier_framework(), {inputs.shape}).for_team();
    Plan coll = Planner(draft, coll_framework(), {inputs.shape}).for_team();
    return {draft.area_size, std::move(barrier), std::move(coll)};
}

}  // namespace tenon::framework
