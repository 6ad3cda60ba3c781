#include "tools/info/which.hpp"

#include "tools/info/report.hpp"
#include "tools/json_text.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <iostream>

namespace tenon::tools {
namespace {

using framework::SizeRule;

framework::Operation parse_operation(const std::string& name) {
    try {
        return framework::operation_named(name);
    } catch (const std::invalid_argument& error) {
        throw UsageError(error.what());
    }
}

std::string describe_sizes(std::size_t least, const SizeRule& route, bool is_last) {
    using utils::describe_size;
    if (!is_last) return " of up to " + describe_size(route.largest);
    return least == 1 ? "" : " of more than " + describe_size(least - 1);
}

std::string reason_for(const framework::Plan& plan, const SizeRule& route, bool is_guest) {
    if (route.delegates && route.rule == nullptr && !route.is_listed)
        return "by priority, since Tenon is not known to beat the MPI here";
    return plan.reason_for(route) + (is_guest && route.instance == SizeRule::nowhere ? ", so the MPI takes it" : "");
}

}  // namespace

void print_choice(const InfoOptions& options, framework::Configuration& configuration) {
    const framework::Operation operation = parse_operation(options.which.value());
    const bool is_guest = options.cluster.is_guest;
    if (is_guest && options.cluster.ranks == 1)
        throw UsageError("the MPI takes every call on a communicator of one rank. Give -n 2 or more");
    const check::SimulatedJob job(configuration, options.cluster);
    const std::string transport = options.cluster.transport_under(configuration);
    const framework::TeamPlan whole = options.cluster.plan(configuration);
    const framework::Plan& plan = operation == framework::barrier_operation ? whole.barrier : whole.coll;
    for (const auto& fallbacks : {plan.fallbacks, plan.quiet_fallbacks, plan.selection.quiet_fallbacks()})
        std::ranges::for_each(fallbacks, utils::report);

    const int ranks = options.cluster.ranks;
    const int nodes = options.cluster.nodes;
    Json report = {{"operation", framework::operation_names.at(operation)},
                   {"ranks", ranks},
                   {"nodes", nodes},
                   {"transport", transport},
                   {"mpi", is_guest},
                   {"choices", Json::array()}};
    std::string text = fmt::format("for {} rank{} on {} node{}{}, over {}:\n", ranks, ranks == 1 ? "" : "s", nodes,
                                   nodes == 1 ? "" : "s", is_guest ? " under `tenon mpi`" : "",
                                   transport.empty() ? "a network" : transport);
    const std::vector<SizeRule>& routes = plan.routes.at(operation);
    for (std::size_t next = 1; const SizeRule& route : routes) {
        const std::size_t least = std::exchange(next, route.largest + 1);
        const bool is_last = &route == &routes.back();
        if (options.bytes && &route != &plan.route(operation, *options.bytes)) continue;
        const bool has_bytes = options.bytes && framework::has_size(operation);
        text += fmt::format(
            "{}{}: {}, {}\n", framework::operation_names.at(operation),
            has_bytes ? " of " + utils::describe_size(*options.bytes) : describe_sizes(least, route, is_last),
            plan.name_on(route), reason_for(plan, route, is_guest));
        report["choices"].push_back(
            {{"min_bytes", least},
             {"max_bytes", is_last ? Json() : Json(route.largest)},
             {"component", route.instance == SizeRule::nowhere ? Json() : Json(plan.name_on(route))},
             {"rule", route.rule == nullptr ? Json() : Json(route.rule->text)},
             {"reason", reason_for(plan, route, is_guest)}});
    }
    std::cout << (options.as_json ? json_page(report) : text);
}

}  // namespace tenon::tools
