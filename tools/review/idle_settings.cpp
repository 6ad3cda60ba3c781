#include "tools/review/idle_settings.hpp"

#include "framework/barrier/barrier.hpp"
#include "framework/coll/coll.hpp"
#include "tools/review/stopped_jobs.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <set>

namespace tenon::tools {
namespace {

using framework::Rule;

constexpr std::uint64_t largest_team_tried = 16384;

std::set<std::uint64_t> samples_of(params::Range range, std::set<std::uint64_t> usual) {
    usual.insert({range.least, range.most});
    std::erase_if(usual,
                  [&](std::uint64_t one) { return !range.contains(one) || one == 0 || one > largest_team_tried; });
    return usual;
}

/// Teams that the rule may match, with or without an MPI, and over each transport.
std::vector<check::Cluster> teams_for(const Rule& rule, const std::vector<std::string>& transports) {
    std::vector<check::Cluster> teams;
    for (const std::uint64_t nodes : samples_of(rule.ranges[2], {1, 2, 4})) {
        std::set<std::uint64_t> even;
        for (const std::uint64_t each : samples_of(rule.ranges[3], {1, 2, 16})) even.insert(nodes * each);
        for (const std::uint64_t ranks : samples_of(rule.ranges[1], even)) {
            for (const std::string& transport : transports) {
                for (const bool is_guest : {false, true}) {
                    const check::Cluster team{.ranks = static_cast<int>(ranks),
                                              .nodes = static_cast<int>(nodes),
                                              .is_guest = is_guest,
                                              .transport = transport};
                    if (ranks >= nodes && suits(transport, team)) teams.push_back(team);
                }
            }
        }
    }
    return teams;
}

/// Whether a job of the section can have that team: the world, or a part of it.
bool fits(const check::Cluster& team, const params::Condition& condition) {
    const auto ranks = static_cast<std::uint64_t>(team.ranks);
    const auto nodes = static_cast<std::uint64_t>(team.nodes);
    const params::JobFacts job =
        condition.example_like({.ranks = ranks, .nodes = nodes, .transport = team.transport, .is_mpi = team.is_guest});
    return job.ranks >= ranks && job.nodes >= nodes && job.is_mpi == team.is_guest &&
           (job.transport == team.transport || job.nodes > nodes);
}

class RuleProbe {
public:
    RuleProbe(const TrialSite& site, const std::string& condition, framework::Configuration& configuration)
        : transports_(site.transports()), condition_(condition), configuration_(configuration) {}

    /// Empty if the rule can choose a component for some call, or if that cannot be told.
    std::string why_idle(const Rule& rule) {
        const auto& [bytes, ranks, nodes, each] = rule.ranges;
        if (nodes.least > ranks.most || each.least > ranks.most ||
            std::ranges::any_of(rule.ranges, &Rule::Range::is_empty))
            return "no call meets its conditions";
        std::vector<framework::Component*> components;
        const framework::Framework& framework = rule.operations.test(framework::barrier_operation)
                                                    ? framework::barrier_framework()
                                                    : framework::coll_framework();
        for (const std::string& name : rule.components) {
            framework::Component* const component = configuration_.catalog().find(framework, name);
            if (component == nullptr || component->needs_hardware()) return {};
            if (configuration_.filter(framework).allows(name)) components.push_back(component);
        }
        if (components.empty()) return configuration_.parameters().at(framework.name).describe() + " excludes it";
        std::string why;
        for (const check::Cluster& team : teams_for(rule, transports_)) {
            const tenon_team_shape shape = team.shape();
            for (framework::Operation operation = 0; operation < framework::operation_count; ++operation) {
                if (!rule.matches({operation, bytes.least, shape, team.transport})) continue;
                if (why.empty()) why = "no job of its section has such a team";
                if (!fits(team, condition_)) break;
                why = fmt::format("{} cannot run there", utils::quote(utils::join(rule.components, ",")));
                const auto serves_it = [&](framework::Component* one) { return serves(*one, team, operation, bytes); };
                if (std::ranges::any_of(components, serves_it)) return {};
            }
        }
        return why;
    }

private:
    bool serves(framework::Component& component, const check::Cluster& team, framework::Operation operation,
                params::Range bytes) {
        const check::SimulatedJob job(configuration_, team);
        if (!team.offer_of(component)) return false;
        if (!component.table().has("priority_for")) return true;
        const tenon_team_shape shape = team.shape();
        for (std::uint64_t size = 1; size <= std::uint64_t{1} << 41; size *= 2) {
            if (size < std::min(bytes.least, std::uint64_t{1} << 41) || size / 2 >= bytes.most) continue;
            if (component.table().as<tenon_coll_table>().priority_for(component.host().table(), &shape, operation,
                                                                      framework::has_size(operation) ? size : 0) >= 0)
                return true;
        }
        return false;
    }

    std::vector<std::string> transports_;
    params::Condition condition_;
    framework::Configuration& configuration_;
};

bool has_jobs(const params::Condition& condition, const std::vector<std::string>& transports) {
    if (condition.is_contradictory()) return false;
    if (!condition.tests(params::Condition::Fact::transport)) return true;
    return std::ranges::any_of(transports, [&](const std::string& transport) {
        const params::JobFacts job =
            condition.example_like({"any-program", "", 2, 1, transport, transport == "native", {"any-host"}});
        return job.transport == transport && condition.holds(job) &&
               suits(transport, {.nodes = job.nodes == 1 ? 1 : 2, .is_guest = *job.is_mpi});
    });
}

}  // namespace

std::vector<std::string> find_idle_settings(const TrialSite& site, const std::string& condition,
                                            framework::Configuration& configuration) {
    std::vector<std::string> warnings;
    const auto warn = [&](const std::string& what, const std::string& why) {
        if (!why.empty()) warnings.push_back(fmt::format("{} can never take effect: {}.", what, why));
    };
    const bool is_empty = !has_jobs(params::Condition(condition), site.transports());
    RuleProbe probe(site, condition, configuration);
    const std::vector<Rule>& rules = configuration.rules();
    for (const params::Setting& setting : site.own()) {
        if (setting.condition != condition) continue;
        if (is_empty) {
            warn(setting.describe(), fmt::format("no job meets the condition [{}]", utils::printable(condition)));
        } else if (setting.name == "barrier" || setting.name == "coll") {
            const framework::Filter list(configuration.parameters().at(setting.name));
            for (const std::string& name : utils::split(utils::lower_case(setting.value), ',')) {
                if (!list.prefers(name)) continue;
                const std::string rule = (setting.name == "coll" ? "*: " : "barrier: ") + name;
                warn(fmt::format("'{}' in {}", name, setting.describe()),
                     probe.why_idle(framework::parse_rules(rule, "", false).front()));
            }
        } else if (setting.name.starts_with("coll_rules")) {
            const bool names_file =
                configuration.parameters().at("coll_rules_file").origin.where == setting.origin.where;
            for (const Rule& rule : rules) {
                const bool is_of_file = !rule.origin.starts_with("coll_rules, ");
                if (is_of_file ? !names_file : rule.origin != "coll_rules, " + setting.origin.where) continue;
                warn(rule.describe(), framework::is_last_reachable({rules.data(), &rule + 1})
                                          ? probe.why_idle(rule)
                                          : "earlier rules match all that it does");
            }
        }
    }
    return warnings;
}

}  // namespace tenon::tools
