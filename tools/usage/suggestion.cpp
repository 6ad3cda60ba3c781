#include "tools/usage/suggestion.hpp"

#include "framework/barrier/barrier.hpp"
#include "framework/coll/coll.hpp"
#include "mca_params/condition.hpp"
#include "tools/check/simulator/cluster.hpp"
#include "tools/report/escape.hpp"
#include "tools/usage/totals.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tenon::tools {
namespace {

std::string size_condition(framework::SizeClass size) {
    if (size == framework::no_size) return "";
    const std::string above = size == 1 ? "" : " bytes>" + in_binary_units(framework::largest_in(size - 1));
    return size == framework::last_size_class ? above
                                              : above + " bytes<=" + in_binary_units(framework::largest_in(size));
}

// The size at which components are asked for their priority. It is a power of two, as coll.h promises.
std::size_t size_to_ask_for(framework::Operation operation, framework::SizeClass size) {
    if (!framework::has_size(operation)) return 0;
    return framework::largest_in(std::max<framework::SizeClass>(size, 1));
}

const framework::Component* best_other(const LikeCalls& calls, framework::Operation operation,
                                       framework::Configuration& configuration) {
    const framework::Framework& framework =
        operation == framework::barrier_operation ? framework::barrier_framework() : framework::coll_framework();
    const check::Cluster cluster{.ranks = calls.ranks, .nodes = calls.nodes, .is_guest = calls.is_under_mpi};
    const check::SimulatedJob job(configuration, cluster);
    const tenon_team_shape shape = cluster.shape();
    const framework::Component* best = nullptr;
    int highest = -1;
    for (framework::Component* component : configuration.catalog().components(framework)) {
        if (!configuration.filter(framework).allows(component->name())) continue;
        const std::optional<tenon_team_offer> offer = cluster.offer_of(*component);
        const std::string label =
            offer && offer->delegates != 0 ? mpi_label : framework.name + (' ' + component->name());
        if (!offer || label == calls.component) continue;
        int priority = std::max(0, offer->priority);
        if (operation != framework::barrier_operation && component->table().has("priority_for")) {
            priority = component->table().as<tenon_coll_table>().priority_for(
                component->host().table(), &shape, operation, size_to_ask_for(operation, calls.size));
        }
        if (priority <= highest) continue;
        best = component;
        highest = priority;
    }
    return best;
}

}  // namespace

std::optional<Suggestion> suggest_experiment(const LikeCalls& calls, framework::Configuration& configuration) {
    const auto& names = framework::operation_names;
    const auto operation = static_cast<framework::Operation>(std::ranges::find(names, calls.operation) - names.begin());
    const bool can_be_named =
        in_terminal(calls.program) == calls.program && count_characters(calls.program) < longest_text;
    if (operation == framework::operation_count || !can_be_named) return std::nullopt;
    const framework::Component* const other = best_other(calls, operation, configuration);
    if (other == nullptr) return std::nullopt;
    const params::JobFacts job{.program = calls.program.empty() ? std::nullopt : std::optional(calls.program),
                               .ranks = calls.ranks,
                               .nodes = calls.nodes,
                               .is_mpi = calls.is_under_mpi};
    return Suggestion{'[' + job.as_condition() + ']',
                      fmt::format("experiment_b = coll_rules='{}{}: {}'", calls.operation,
                                  framework::has_size(operation) ? size_condition(calls.size) : "", other->name())};
}

}  // namespace tenon::tools
