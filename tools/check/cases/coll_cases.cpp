// The cases of coll components that run in a real job.
#include "base/runtime/job.hpp"
#include "base/topology/limits.hpp"
#include "tools/check/cases/coll_coverage.hpp"
#include "tools/check/cases/coll_simulations.hpp"
#include "tools/check/cases/team_cases.hpp"
#include "tools/check/coll_run.hpp"
#include "tools/check/job_checks.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <deque>
#include <future>
#include <numeric>
#include <thread>

namespace tenon::check {
namespace {

using framework::Operation;

CollCoverage coverage_in(const InJob& job, const Team& team) {
    return {job.scope, job.name, state_of(team).components().plan().coll, team.size()};
}

/// The coverage of the world team, which must use the component.
CollCoverage coverage_in(const InJob& job) {
    job.require_use();
    return coverage_in(job, job.runtime.world());
}

/// A wrong result names its own call, which need not be the last that was tried.
std::string conclude(const InJob& job, CollRun& run) {
    job.scope.trying("");
    return run.conclude();
}

/// Makes blocking calls in the world team. The ranks compare notes now and then, and stop if one has found a fault.
std::string run_in_stages(const InJob& job, std::span<const CollCase> cases) {
    constexpr std::size_t most_in_a_stage = 300;
    if (cases.empty()) throw Skipped(serves_no_such_call);
    const Team& world = job.runtime.world();
    while (!cases.empty()) {
        const std::size_t largest = std::max(64 * kibibyte, 3 * cases.front().block_size());
        std::size_t count = 1;
        while (count < std::min(cases.size(), most_in_a_stage) && cases[count].block_size() <= largest) ++count;
        CollRun run(world, cases.first(count), false);
        for (std::size_t index = 0; index < count; ++index) {
            job.scope.trying(cases[index].describe());
            run.run(index);
        }
        if (std::string fault = conclude(job, run); state_of(world).first_error(fault)) return fault;
        cases = cases.subspan(count);
    }
    return {};
}

template <bool is_asynchronous>
std::string match_the_reference(InJob& job) {
    const auto cases_for = [&](const Team& team) {
        const CollCoverage coverage = coverage_in(job, team);
        CollCases cases =
            awkward_cases(team.size(), 200'000 / static_cast<std::size_t>(team.size()), is_asynchronous ? 1 : 2);
        std::vector<int> roots(static_cast<std::size_t>(std::min(team.size(), job.scope.by_depth(0, 16, 256))));
        std::iota(roots.begin(), roots.end(), team.size() - static_cast<int>(roots.size()));
        std::ranges::copy(cases_for_roots(team.size(), roots, std::array<std::size_t, 2>{2, 1500}),
                          std::back_inserter(cases));
        if (job.scope.depth != Depth::quick && !is_asynchronous)
            std::ranges::copy(coverage.ladder(300 * kibibyte, 4, 8 * mebibyte), std::back_inserter(cases));
        return coverage.served(std::move(cases));
    };
    job.require_use();
    if (cases_for(job.runtime.world()).empty()) throw Skipped(serves_no_such_call);
    return on_two_teams(job, [&](const Team& team) { return check_coll(team, cases_for(team), is_asynchronous); });
}

/// Checks one call for each operation and each range of sizes that the component serves.
std::string match_on_every_route(InJob& job) {
    constexpr std::size_t usual_size = 1'200'000;
    constexpr std::size_t most_bytes = 96 * mebibyte;
    const CollCoverage coverage = coverage_in(job);
    coverage.report_declined();
    const auto ranks = static_cast<std::size_t>(coverage.ranks);
    CollCases cases;
    for (const Operation operation : coverage.operations()) {
        for (std::size_t above = 0; const framework::SizeRule& route : coverage.plan.routes.at(operation)) {
            const std::size_t least = std::exchange(above, route.largest) / sizeof(Element) + 1;
            const std::size_t count =
                std::max(least, std::min(route.largest, usual_size / ranks * 2) / sizeof(Element));
            if (coverage.plan.name_on(route) == job.name && count <= most_bytes / sizeof(Element) / (2 * ranks))
                cases.emplace_back(operation, coverage.ranks, count, 3);
        }
    }
    return cases.empty() ? "it serves no call whose buffers fit in 96 MiB, so none could be tried"
                         : run_in_stages(job, cases);
}

std::string serve_built_in_types(InJob& job) {
    const CollCoverage coverage = coverage_in(job);
    CollCases cases = coverage.served(cases_for_common_types(coverage.ranks));
    if (job.scope.depth == Depth::quick) return run_in_stages(job, cases);
    const auto ranks = static_cast<std::size_t>(coverage.ranks);
    const std::size_t large = job.scope.by_depth(0U, 2100U, 18'000U) * kibibyte / ranks + 5;
    std::ranges::copy(coverage.all_types({1, 24, 4099, large}), std::back_inserter(cases));
    std::ranges::copy(coverage.served(cases_for_types(coverage.ranks, std::array<Operation, 1>{TENON_COLL_ALLREDUCE},
                                                      std::array{large * 4})),
                      std::back_inserter(cases));
    job.scope.not_covered("most types and reductions in the largest blocks");
    std::ranges::stable_sort(cases, {}, &CollCase::block_size);
    return run_in_stages(job, cases);
}

/// Removes the cases for which some node lacks the memory. A simple component keeps a block from each rank.
void fit_into_memory(const InJob& job, CollCases& cases) {
    const Team& world = job.runtime.world();
    const auto ranks = static_cast<std::size_t>(world.size());
    const auto local_ranks = static_cast<std::size_t>(world.split_by_node().size());
    const std::uint64_t room =
        ~state_of(world).allreduce_max(std::array{~(base::memory_room().bytes / local_ranks)}).front();
    std::erase_if(cases, [&](const CollCase& one) {
        const bool is_one_buffer =
            one.layout().in_place == CollCase::Ranks::all && one.layout().symmetric == CollCase::Ranks::none;
        const std::size_t buffers = is_one_buffer ? one.memory_size() - one.block_size() : 2 * one.memory_size();
        if (buffers + (one.operation() == TENON_COLL_BROADCAST ? 1 : ranks) * one.block_size() <= room / 4 * 3)
            return false;
        job.scope.not_covered(fmt::format("blocks of {} in some operations, for lack of memory",
                                          utils::describe_size(std::bit_floor(one.block_size()))));
        return true;
    });
}

std::string serve_every_size(InJob& job) {
    const CollCoverage coverage = coverage_in(job);
    const Scope& scope = job.scope;
    const auto ranks = static_cast<std::size_t>(coverage.ranks);
    CollCases cases = coverage.around_edges(scope.by_depth(64UL, 2 * mebibyte, 8 * mebibyte) / ranks,
                                            scope.by_depth(1U, 32U, 512U) * mebibyte / ranks);
    if (scope.depth != Depth::quick) std::ranges::copy(coverage.large_blocks(), std::back_inserter(cases));
    if (scope.depth == Depth::thorough) std::ranges::copy(coverage.huge_buffers(), std::back_inserter(cases));
    if (scope.depth != Depth::quick) fit_into_memory(job, cases);
    std::ranges::stable_sort(cases, {}, &CollCase::block_size);
    if (scope.depth == Depth::quick) {
        scope.not_covered("most sizes, and all blocks above a few MiB");
    } else if (scope.depth == Depth::usual) {
        scope.not_covered(ranks == 2 ? "blocks above 64 MiB" : "buffers above 96 MiB on more than 2 ranks");
    }
    return run_in_stages(job, cases);
}

std::string serve_many_calls(InJob& job) {
    const CollCoverage coverage = coverage_in(job);
    const Team& world = job.runtime.world();
    const CollCases mixed = coverage.similar(job.scope.by_depth(100U, 1000U, 10'000U), 40 * kibibyte, false);
    if (mixed.empty()) throw Skipped(serves_no_such_call);
    CollRun run(world, mixed, false);
    for (std::size_t index = 0; index < mixed.size(); ++index) {
        job.scope.trying(mixed[index].describe());
        if (index % 25 == 0 && std::cmp_equal(index / 25 % static_cast<std::size_t>(world.size()), world.rank()))
            std::this_thread::sleep_for(std::chrono::milliseconds(2));
        run.run(index);
    }
    std::string fault = conclude(job, run);
    const CollCases small = coverage.similar(job.scope.depth == Depth::quick ? 0 : 1000, 64, false);
    if (small.empty() || state_of(world).first_error(fault)) return fault;
    repeat_for_long(job, [&] {
        const std::string own = check_coll(world, small, false);
        if (fault.empty()) fault = own;
    });
    return fault;
}

/// The ranks start the teams' calls in different orders, and all are pending at once.
std::string interleave_teams(InJob& job) {
    const std::vector<Team> teams = reordered_teams(job, 3);
    const std::size_t calls = job.scope.by_depth(20U, 400U, 4000U);
    std::string fault;
    std::deque<CollCases> lists;
    std::deque<CollRun> runs;
    for (const Team& team : teams) {
        CollCases& cases =
            lists.emplace_back(coverage_in(job, team).similar(calls + runs.size(), 40 * kibibyte, false));
        if (cases.empty()) throw Skipped(serves_no_such_call);
        // The teams make like calls at the same time, but with other data.
        cases.erase(cases.begin(), cases.begin() + std::ssize(runs));
        // The last team has made more calls than the others.
        if (&team == &teams.back()) fault = check_coll(team, std::span(cases).first(5), false);
        runs.emplace_back(team, cases, false);
    }
    for (std::size_t index = 0; index < calls; ++index) {
        job.scope.trying(fmt::format("{} teams at once, one with: {}", teams.size(), lists.front()[index].describe()));
        const std::size_t first = index + static_cast<std::size_t>(job.runtime.world().rank());
        for (std::size_t turn = 0; turn < runs.size(); ++turn) runs[(first + turn) % runs.size()].start(index);
        for (CollRun& run : runs) run.finish(index);
    }
    for (CollRun& run : runs) {
        const std::string own = conclude(job, run);
        if (fault.empty() && !own.empty()) fault = "with several teams at once, " + own;
    }
    return fault;
}

std::string serve_several_teams(InJob& job) {
    const std::string fault = interleave_teams(job);
    const std::string later = on_passing_teams(job, [&](const Team& team) {
        const CollCoverage coverage = coverage_in(job, team);
        CollCases cases;
        for (const Operation operation : coverage.operations())
            cases.emplace_back(operation, team.size(), 1 + operation % 2 * 800, state_of(team).id());
        return check_coll(team, coverage.served(std::move(cases)), false);
    });
    return fault.empty() ? later : fault;
}

std::string serve_several_threads(InJob& job) {
    return in_several_threads(job, [&](const Team& team) {
        CollCases cases = coverage_in(job, team).similar(job.scope.by_depth(20U, 400U, 4000U), 100 * kibibyte, false);
        if (!cases.empty())
            std::ranges::rotate(cases, cases.begin() + static_cast<std::ptrdiff_t>(state_of(team).id() % 7));
        CollRun run(team, cases, false);
        for (std::size_t index = 0; index < cases.size(); ++index) {
            if (index % 4 != 0) {
                run.run(index);
            } else {
                std::async(std::launch::async, [&] { run.start(index); }).get();
                run.finish(index);
            }
        }
        return run.conclude();
    });
}

std::string cancel_a_collective(InJob& job) {
    std::vector<int> values(50'000);
    return survive_disagreement(
        job, [&](const Team& team) { team.allreduce(std::span(values).first(3), sum); },
        [&](const Team& team) { team.allreduce(values, sum); });
}

// A rank that has ended the call by the time that another finds the disagreement gets its error in the barrier.
std::string refuse_miscounts(InJob& job) {
    const CollCases cases = coverage_in(job).miscounted(false);
    if (cases.empty()) throw Skipped(serves_no_such_call);
    const Team& world = job.runtime.world();
    for (const CollCase& one : cases) {
        job.scope.trying(one.describe());
        const Team team = world.split(0);
        CollRun run(team, {&one, 1}, false);
        std::string fault;
        try {
            run.run(0);
            team.barrier();
            fault = one.describe() + ": it has ended well on all ranks";
        } catch (const UsageError&) {
            fault.clear();
        }
        if (state_of(world).first_error(fault)) return fault;
    }
    return {};
}

}  // namespace

Cases coll_cases() {
    Cases cases = simulated_coll_cases();
    std::ranges::copy(coll_robustness_cases(), std::back_inserter(cases));
    cases.insert(cases.end(), {{"blocking_calls", coll_clause, match_the_reference<false>, {"wait", "priority_for"}},
                               {"queued_calls", coll_clause, match_the_reference<true>},
                               {"every_route", coll_clause, match_on_every_route, {"priority_for"}},
                               {"built_in_types", types_clause, serve_built_in_types},
                               {"every_size", coll_clause, serve_every_size},
                               {"many_in_a_row", coll_clause, serve_many_calls, {}, false},
                               {"several_teams", coll_clause, serve_several_teams, {}, false},
                               {"several_threads", threads_clause, serve_several_threads, {}, false},
                               {"ranks_that_disagree", signature_clause, cancel_a_collective, {"cancel"}},
                               {"miscounts", miscount_clause, refuse_miscounts, {}, false}});
    return cases;
}

}  // namespace tenon::check
