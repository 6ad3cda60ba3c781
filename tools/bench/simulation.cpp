#include "tools/bench/simulation.hpp"

#include "base/topology/limits.hpp"
#include "tools/bench/result_sheet.hpp"
#include "tools/check/simulator/simulated_checks.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tenon::tools {
namespace {

using check::Simulator;

struct Result {
    std::string component;
    std::size_t bytes;
    Simulator::Cost cost;
};

Result simulate_one(framework::Configuration& configuration, const check::Cluster& cluster,
                    const Benchmark& benchmark) {
    const framework::Operation operation = benchmark.operation.value();
    if (operation == framework::barrier_operation) {
        Simulator simulator(configuration, cluster, {}, 0);
        const framework::Plan& plan = simulator.plan().barrier;
        return {plan.name_on(plan.route(operation, 0)), 0,
                simulator.run([](Simulator::Rank& rank) { return rank.barrier(); })};
    }
    // The factor 3 covers the ranks' buffers, their components' scratch memory, and the reference result.
    const std::size_t count = std::max<std::size_t>(1, benchmark.bytes / sizeof(check::Element));
    const std::size_t need = 3 * check::CollCase::room(operation, cluster.ranks, count) * sizeof(check::Element) *
                             static_cast<std::size_t>(cluster.ranks);
    if (const base::MemoryRoom room = base::memory_room(); need > room.bytes) {
        throw UsageError(fmt::format("simulating {} on {} ranks takes about {}, and {} leaves room for {}",
                                     benchmark.name, cluster.ranks, utils::describe_size(need), room.limited_by,
                                     utils::describe_size(room.bytes)));
    }
    const check::CollCase one(operation, cluster.ranks, count, 0);
    Simulator simulator(configuration, cluster, {}, 0, check::memory_for({&one, 1}));
    const framework::Plan& plan = simulator.plan().coll;
    return {plan.name_on(plan.route(operation, count * sizeof(check::Element))), count * sizeof(check::Element),
            check::check_coll(simulator, {&one, 1})};
}

void report_fallbacks(framework::Configuration& configuration, const check::Cluster& cluster) {
    const check::SimulatedJob job(configuration, cluster);
    const framework::TeamPlan whole = cluster.plan(configuration);
    for (const framework::Plan* plan : whole.all()) std::ranges::for_each(plan->fallbacks, utils::report);
}

}  // namespace

void simulate(const BenchOptions& options, std::span<const Benchmark> benchmarks) {
    if (std::ranges::none_of(benchmarks, [](const Benchmark& one) { return one.operation.has_value(); }))
        throw UsageError("only the barrier and the collectives can be simulated");
    const JobSettings settings(options.settings);
    const check::Cluster& cluster = options.cluster;
    report_fallbacks(*settings.configuration, cluster);
    ResultSheet sheet(options.format, {{"simulated", true}, {"ranks", cluster.ranks}, {"nodes", cluster.nodes}},
                      fmt::format("simulated, not measured: ranks {}, nodes {}", cluster.ranks, cluster.nodes));
    for (const Benchmark& benchmark : benchmarks) {
        if (!benchmark.operation) continue;
        const auto [component, bytes, cost] = simulate_one(*settings.configuration, cluster, benchmark);
        sheet.add({{"name", benchmark.name},
                   {"component", component},
                   {"bytes", bytes},
                   {"simulated_nanoseconds", cost.nanoseconds},
                   {"messages", cost.messages},
                   {"max_bytes_sent", cost.most_bytes}});
    }
    sheet.finish();
}

}  // namespace tenon::tools
