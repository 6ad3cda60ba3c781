#include "tools/bench/bench.hpp"

#include "mca_params/values.hpp"
#include "tools/bench/benchmarks.hpp"
#include "tools/bench/collectives.hpp"
#include "tools/bench/registrations.hpp"
#include "tools/bench/result_sheet.hpp"
#include "tools/bench/selection.hpp"
#include "tools/bench/simulation.hpp"
#include "tools/child_process.hpp"
#include "tools/exit_status.hpp"
#include "tools/program.hpp"
#include "tools/run/run.hpp"
#include "utils/words.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>

namespace tenon::tools {
namespace {

/// The time of a batch is that of its slowest rank.
Timing measure(BenchContext& bench, const Benchmark& benchmark, const BenchOptions& options) {
    std::optional<CollectiveLoop> loop;
    if (benchmark.run == nullptr)
        loop.emplace(bench.world, benchmark.operation.value(), benchmark.bytes, options.is_symmetric);
    const auto time_batch = [&](std::int64_t repeats) {
        bench.world.barrier();
        const auto start = std::chrono::steady_clock::now();
        loop ? loop->run(repeats) : benchmark.run(bench, repeats, benchmark.bytes);
        return bench.world.allreduce(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
                                     max);
    };
    try {
        return time_in_batches(options.sampling, time_batch);
    } catch (const Error& error) {
        throw Error(fmt::format("benchmark {} failed: {}", benchmark.name, error.what()));
    }
}

ResultSheet sheet_for(Runtime& runtime, const BenchOptions& options) {
    ResultSheet::Row facts = {{"ranks", runtime.world().size()}, {"workers", runtime.workers()}};
    std::string heading = fmt::format("ranks {}, workers {}", runtime.world().size(), runtime.workers());
    for (const framework::Framework* framework : framework::all_frameworks()) {
        facts["selected"][framework->name] = utils::split(runtime.selected(framework->name), ',');
        heading += fmt::format(", {} {}", framework->name, runtime.selected(framework->name));
    }
    const char* const memory = options.is_symmetric ? "symmetric" : "ordinary";
    facts["memory"] = memory;
    return {options.format, facts, fmt::format("{}; collectives on {} memory", heading, memory)};
}

void run_as_rank(const BenchOptions& options, const std::vector<Benchmark>& selected) {
    options.settings.export_to_this_process();
    Runtime runtime;
    std::size_t largest = 0;
    for (const Benchmark& benchmark : selected) largest = std::max(largest, benchmark.operation ? 0 : benchmark.bytes);
    BenchContext bench(runtime, largest);
    std::optional<ResultSheet> sheet = bench.is_first ? std::optional(sheet_for(runtime, options)) : std::nullopt;
    double sum_of_logs = 0;
    for (const Benchmark& benchmark : selected) {
        const Timing timing = measure(bench, benchmark, options);
        sum_of_logs += std::log(timing.percentile(50));
        if (!sheet) continue;
        sheet->add({{"name", benchmark.name},
                    {"nanoseconds", timing.percentile(50)},
                    {"min", timing.percentile(0)},
                    {"p90", timing.percentile(90)},
                    {"p99", timing.percentile(99)},
                    {"max", timing.percentile(100)},
                    {"bytes", benchmark.bytes},
                    {"samples", timing.nanoseconds.size()},
                    {"repeats", timing.repeats}});
    }
    const double mean = std::exp(sum_of_logs / static_cast<double>(selected.size()));
    if (sheet) sheet->finish(fmt::format("{:<24} {:>11.1f}\n", "geometric mean", mean));
}

std::vector<std::string> command_of_a_rank(const BenchOptions& options) {
    std::vector<std::string> command = {own_program(),   "bench",
                                        "--samples",     std::to_string(options.sampling.samples),
                                        "--sample-time", params::format_duration(options.sampling.batch)};
    if (options.format != Format::table) command.emplace_back(options.format == Format::json ? "--json" : "--csv");
    if (options.is_symmetric) command.emplace_back("--symmetric");
    if (options.is_exact) command.emplace_back("--exact");
    if (!options.sizes.empty()) command.insert(command.end(), {"--sizes", options.sizes});
    command.insert(command.end(), options.names.begin(), options.names.end());
    return command;
}

}  // namespace

int bench(const BenchOptions& options) {
    if (options.times_rcaches) {
        time_rcaches(options);
        return success;
    }
    const std::vector<Benchmark> selected = select_benchmarks(
        options.names, options.sizes.empty() ? std::vector<std::size_t>() : parse_sizes(options.sizes),
        options.is_exact);
    if (options.simulates) {
        simulate(options, selected);
        return success;
    }
    if (!options.has_ranks && is_under_a_launcher()) {
        run_as_rank(options, selected);
        return success;
    }
    return run({.programs = {{options.cluster.ranks, command_of_a_rank(options)}}, .settings = options.settings});
}

}  // namespace tenon::tools
