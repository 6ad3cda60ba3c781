#include "tools/bench/bench.hpp"

#include "tools/bench/benchmarks.hpp"
#include "tools/bench/collectives.hpp"
#include "tools/bench/registrations.hpp"
#include "tools/bench/simulation.hpp"
#include "tools/bench/timing.hpp"
#include "tools/child_process.hpp"
#include "tools/exit_status.hpp"
#include "tools/run/run.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <iostream>

namespace tenon::tools {
namespace {

std::vector<Benchmark> select(const std::vector<std::string>& names) {
    const auto all = all_benchmarks();
    for (const std::string& name : names) {
        if (std::ranges::any_of(all,
                                [&](const Benchmark& one) { return std::string_view(one.name).starts_with(name); }))
            continue;
        throw UsageError(fmt::format("there is no benchmark {}.{} See `tenon bench --help`.", utils::quote(name),
                                     utils::suggestion(name, benchmark_names())));
    }
    std::vector<Benchmark> selected;
    std::ranges::copy_if(all, std::back_inserter(selected), [&](const Benchmark& one) {
        return names.empty() ||
               std::ranges::any_of(names, [&](auto& name) { return std::string_view(one.name).starts_with(name); });
    });
    return selected;
}

/// A batch is timed by its slowest rank.
double measure(Workbench& bench, const Benchmark& benchmark, bool is_symmetric) {
    std::optional<CollectiveLoop> loop;
    if (benchmark.run == nullptr) loop.emplace(bench.world, benchmark.operation.value(), benchmark.bytes, is_symmetric);
    const auto time_batch = [&](std::int64_t repeats) {
        bench.world.barrier();
        const auto start = std::chrono::steady_clock::now();
        loop ? loop->run(repeats) : benchmark.run(bench, repeats, benchmark.bytes);
        return bench.world.allreduce(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
                                     max);
    };
    return median_nanoseconds(time_batch);
}

void run_as_rank(const BenchOptions& options, const std::vector<Benchmark>& selected) {
    options.settings.export_to_this_process();
    Runtime runtime;
    Workbench bench(runtime);
    const bool prints_table = bench.is_first && !options.as_json;
    nlohmann::ordered_json report = {{"ranks", bench.world.size()}, {"workers", runtime.workers()}};
    std::string heading = fmt::format("ranks {}, workers {}", bench.world.size(), runtime.workers());
    for (const framework::Framework* framework : framework::all_frameworks()) {
        report["selected"][framework->name] = runtime.selected(framework->name);
        heading += fmt::format(", {} {}", framework->name, runtime.selected(framework->name));
    }
    report["memory"] = options.is_symmetric ? "symmetric" : "ordinary";
    heading += fmt::format("; collectives on {} memory", report["memory"].get<std::string>());
    if (prints_table) std::cout << fmt::format("{}\n{:<24}{:>18}\n", heading, "benchmark", "ns per operation");
    for (const Benchmark& benchmark : selected) {
        double nanoseconds = 0;
        try {
            nanoseconds = measure(bench, benchmark, options.is_symmetric);
        } catch (const Error& error) {
            throw Error(fmt::format("benchmark {} failed: {}", benchmark.name, error.what()));
        }
        report["results"].push_back(
            {{"name", benchmark.name}, {"bytes", benchmark.bytes}, {"nanoseconds", nanoseconds}});
        if (prints_table) std::cout << fmt::format("{:<24}{:>18.1f}\n", benchmark.name, nanoseconds) << std::flush;
    }
    if (bench.is_first && options.as_json) std::cout << report.dump(2) << '\n';
}

}  // namespace

std::vector<std::string> benchmark_names() {
    std::vector<std::string> names;
    for (const Benchmark& benchmark : all_benchmarks()) names.emplace_back(benchmark.name);
    return names;
}

int bench(const BenchOptions& options) {
    if (options.times_rcaches) {
        time_rcaches(options);
        return success;
    }
    const std::vector<Benchmark> selected = select(options.names);
    if (options.simulates) {
        simulate(options, selected);
        return success;
    }
    if (!options.has_ranks && is_under_a_launcher()) {
        run_as_rank(options, selected);
        return success;
    }
    RunOptions job{.ranks = options.cluster.ranks,
                   .settings = options.settings,
                   .command = {own_program(), "bench"}};
    if (options.as_json) job.command.emplace_back("--json");
    if (options.is_symmetric) job.command.emplace_back("--symmetric");
    job.command.insert(job.command.end(), options.names.begin(), options.names.end());
    return run(job);
}

}  // namespace tenon::tools
