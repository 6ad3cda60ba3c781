#include "tools/check/cases/coll_simulations.hpp"

#include "tools/check/cases/coll_coverage.hpp"
#include "tools/check/cases/simulated_teams.hpp"

#include <fmt/core.h>

#include <numeric>

namespace tenon::check {
namespace {

using framework::Operation;

/// Runs calls in simulated teams, and skips the case if the component has served none of them.
class SimulatedCalls {
public:
    explicit SimulatedCalls(Standalone& standalone) : standalone_(standalone) {}

    [[nodiscard]] CollCoverage coverage(const SimulatedTeam& team) const {
        return {standalone_.scope, standalone_.component.name(), team.plan, team.size()};
    }

    /// Each call begins when all ranks have ended the one before, so a crash or a hang names it.
    void one_by_one(const SimulatedTeam& team, const CollCases& cases, const CollSimulation::Options& options = {}) {
        if (!note(cases)) return;
        Simulator simulator = team.simulator(memory_for(cases));
        CollSimulation simulation(simulator, memory_for(cases));
        for (const CollCase& one : cases) {
            team.trying(one.describe());
            simulation.run({&one, 1}, options);
        }
    }

    /// Each rank goes at its own pace.
    void in_a_row(const SimulatedTeam& team, const CollCases& cases, const CollSimulation::Options& options = {},
                  const Model& model = unruly_model) {
        if (!note(cases)) return;
        team.trying(fmt::format("{} calls in a row, of which the last is: {}", cases.size(), cases.back().describe()));
        Simulator simulator = team.simulator(memory_for(cases), model);
        CollSimulation(simulator, memory_for(cases)).run(cases, options);
    }

    /// Returns whether there are any.
    bool note(const CollCases& cases) {
        has_served_ = has_served_ || !cases.empty();
        return !cases.empty();
    }

    /// Runs `check(team, coverage)` on each of the clusters. At quick depth, only the first `quick_count` are tried.
    template <class Check>
    void on(std::vector<Cluster> clusters, std::size_t quick_count, Check check) {
        if (standalone_.scope.depth == Depth::quick) clusters.resize(quick_count);
        on_clusters(standalone_, clusters, [&](const SimulatedTeam& team) { check(team, coverage(team)); });
        conclude();
    }

    void conclude() const {
        if (!has_served_) throw Skipped(serves_no_such_call);
    }

private:
    Standalone& standalone_;
    bool has_served_ = false;
};

/// Each root of a small team, and some of a large one.
CollCases with_each_root(const CollCoverage& coverage) {
    const int ranks = coverage.ranks;
    std::vector roots = {0, ranks / 2, ranks - 1};
    if (ranks <= coverage.scope.by_depth(5, 17, 70)) {
        roots.resize(static_cast<std::size_t>(ranks));
        std::iota(roots.begin(), roots.end(), 0);
    }
    std::vector<std::size_t> counts = {2};
    if (coverage.scope.depth != Depth::quick && ranks <= 6) counts.push_back(1500);
    return coverage.served(cases_for_roots(ranks, roots, counts));
}

/// Calls of one operation, with one root and one size.
CollCases repeated(const CollCoverage& coverage, Operation operation, std::size_t calls, std::size_t size,
                   const CollType& type = CollType::of<std::int64_t>(detail::Reduction::sum)) {
    const std::size_t count = (std::max(size, coverage.least_size(operation)) + type.size() - 1) / type.size();
    CollCases cases;
    while (cases.size() < calls) cases.emplace_back(operation, coverage.ranks, count, cases.size(), type).set_root(0);
    return coverage.served(std::move(cases));
}

/// One rank is late for the first of three like calls, so the others reuse whatever they think is free.
void simulate_late_ranks(SimulatedCalls& calls, const SimulatedTeam& team) {
    constexpr std::size_t like_calls = 3;
    const CollCoverage coverage = calls.coverage(team);
    CollCases cases;
    for (const std::size_t size :
         team.size() <= 5 ? std::vector<std::size_t>{8, 600, 20'000} : std::vector<std::size_t>{8}) {
        for (const Operation operation : coverage.operations(size))
            std::ranges::copy(repeated(coverage, operation, like_calls, size), std::back_inserter(cases));
    }
    for (int late = team.size() - 1; late >= 0; late -= team.size() <= 9    ? 1
                                                        : team.size() <= 20 ? team.size() - 1
                                                                            : team.size())
        calls.in_a_row(team, cases, {.late_rank = late, .late_interval = like_calls});
}

void simulate_collectives(Standalone& standalone) {
    const bool is_quick = standalone.scope.depth == Depth::quick;
    SimulatedCalls calls(standalone);
    on_each_cluster(standalone, 384, [&](const SimulatedTeam& team) {
        const CollCoverage coverage = calls.coverage(team);
        const auto ranks = static_cast<std::size_t>(team.size());
        CollCases cases = coverage.served(awkward_cases(team.size(), std::max(20'000 / ranks, 2 * ranks + 3), ranks));
        const bool has_two_counts = !is_quick && ranks <= 65;
        if (ranks > 40)
            std::erase_if(cases, [&](const CollCase& one) {
                return one.count() != 1 && (!has_two_counts || one.count() != ranks + 1);
            });
        calls.in_a_row(team, cases, {.straggler_interval = 8});
        if (!is_quick && ranks <= 65) simulate_late_ranks(calls, team);
        if (ranks <= standalone.scope.by_depth(5U, 130U, 130U)) calls.in_a_row(team, with_each_root(coverage));
        if (!is_quick && ranks <= 65)
            calls.one_by_one(
                team, coverage.ladder(4 * kibibyte, 4, standalone.scope.by_depth(0U, 2U, 16U) * mebibyte / ranks));
    });
    calls.conclude();
}

void simulate_types(Standalone& standalone) {
    const bool is_quick = standalone.scope.depth == Depth::quick;
    SimulatedCalls calls(standalone);
    calls.on({{.ranks = 3},
              {.ranks = 2},
              {.ranks = 4, .is_guest = true},
              {.ranks = 7, .nodes = 3},
              {.ranks = 8},
              {.ranks = 18, .nodes = 2}},
             1, [&](const SimulatedTeam& team, const CollCoverage& coverage) {
                 // A few elements miss most of the telling values, so they are tried several times.
                 std::vector<std::size_t> sizes = {1, 1, 1, 1, 1, 1, 16, 16, 32, 64, 203, 4096};
                 if (team.size() <= 3) sizes.insert(sizes.end(), {9001, 70'001});
                 if (is_quick || team.size() > 4)
                     sizes = is_quick ? std::vector<std::size_t>{203} : std::vector<std::size_t>{1, 8, 1003};
                 CollCases cases = coverage.all_types(sizes);
                 if (is_quick || team.size() > 8)
                     std::erase_if(cases, [](const CollCase& one) { return one.type().size() > 10 * kibibyte; });
                 calls.one_by_one(team, cases);
             });
    if (is_quick) standalone.scope.not_covered("most types and reductions at more than one size");
}

void simulate_sizes(Standalone& standalone) {
    const Scope& scope = standalone.scope;
    SimulatedCalls calls(standalone);
    calls.on({{.ranks = 3},
              {.ranks = 2, .is_guest = true},
              {.ranks = 4},
              {.ranks = 6, .nodes = 2},
              {.ranks = 7},
              {.ranks = 8, .nodes = 4},
              {.ranks = 13, .nodes = 3},
              {.ranks = 16}},
             1, [&](const SimulatedTeam& team, const CollCoverage& coverage) {
                 const auto ranks = static_cast<std::size_t>(team.size());
                 const std::size_t dense = scope.by_depth(kibibyte, mebibyte, 32 * mebibyte) / ranks;
                 calls.one_by_one(team, coverage.around_edges(dense, scope.by_depth(1U, 4U, 64U) * mebibyte / ranks));
                 if (scope.depth != Depth::quick && ranks > 3)
                     calls.one_by_one(
                         team, coverage.ladder(270 * kibibyte, 4, scope.by_depth(0U, 18U, 140U) * mebibyte / ranks));
             });
}

void simulate_similar_calls(Standalone& standalone) {
    const Scope& scope = standalone.scope;
    SimulatedCalls calls(standalone);
    calls.on({{.ranks = 3},
              {.ranks = 2, .is_guest = true},
              {.ranks = 4},
              {.ranks = 5, .is_guest = true},
              {.ranks = 6, .nodes = 2}},
             1, [&](const SimulatedTeam& team, const CollCoverage& coverage) {
                 // Under `tenon mpi`, a call that it leaves to others may be the MPI's.
                 const bool is_exclusive = team.cluster.is_guest;
                 calls.in_a_row(team, coverage.similar(scope.by_depth(300U, 3000U, 30'000U), 600, is_exclusive),
                                {.straggler_interval = 40});
                 calls.in_a_row(team, coverage.similar(scope.by_depth(30U, 700U, 7000U), 150 * kibibyte, is_exclusive),
                                {.straggler_interval = 10});
             });
}

void simulate_many_calls(Standalone& standalone) {
    const Scope& scope = standalone.scope;
    const Model even = {.jitter = unruly_model.jitter};
    const std::size_t longest = scope.by_depth(300U, 66'000U, 270'000U);
    bool is_first = true;
    SimulatedCalls calls(standalone);
    calls.on({{.ranks = 2}, {.ranks = 3, .is_guest = true}, {.ranks = 4}, {.ranks = 5, .nodes = 2}}, 1,
             [&](const SimulatedTeam& team, const CollCoverage& coverage) {
                 for (const Operation operation : coverage.operations(kibibyte + 1)) {
                     // The others run as far ahead of a late rank as they can, which fills any ring.
                     for (const int late : {0, team.size() - 1})
                         calls.in_a_row(team, repeated(coverage, operation, scope.by_depth(70U, 1100U, 5000U), 8),
                                        {.late_rank = late}, even);
                     if (!is_first) continue;
                     calls.in_a_row(
                         team, repeated(coverage, operation, longest * 2 / static_cast<std::size_t>(team.size()), 8),
                         {.straggler_interval = 16}, even);
                     calls.in_a_row(team, repeated(coverage, operation, scope.by_depth(20U, 300U, 3000U), 20'000),
                                    {.straggler_interval = 16}, even);
                 }
                 is_first = false;
             });
    scope.not_covered(fmt::format("more than {} calls of one operation in a row", longest));
}

void simulate_protected_inputs(Standalone& standalone) {
    SimulatedCalls calls(standalone);
    calls.on({{.ranks = 3}, {.ranks = 2}, {.ranks = 4, .is_guest = true}, {.ranks = 6, .nodes = 2}}, 1,
             [&](const SimulatedTeam& team, const CollCoverage& coverage) {
                 CollCases cases = coverage.around_edges(standalone.scope.by_depth(64U, 4096U, 65'536U), 0);
                 std::ranges::copy(coverage.ladder(5000, 4, standalone.scope.by_depth(30U, 400U, 8000U) * kibibyte),
                                   std::back_inserter(cases));
                 if (standalone.scope.depth != Depth::quick)
                     std::ranges::copy(coverage.all_types({150}), std::back_inserter(cases));
                 for (CollCase& one : cases) one.layout().in_place = CollCase::Ranks::none;
                 calls.one_by_one(team, cases, {.protects_input = true});
             });
}

/// Each operation at a small size and, unless the depth is quick, at a middle one and a large one.
CollCases at_three_sizes(const CollCoverage& coverage, const CollType& type = CollType::usual()) {
    CollCases cases;
    for (const std::size_t size : {8UL, 1000UL, 150 * kibibyte}) {
        if (size > 8 && coverage.scope.depth == Depth::quick) break;
        for (const Operation operation : coverage.operations(mebibyte + 1))
            std::ranges::copy(repeated(coverage, operation, 1, size, type), std::back_inserter(cases));
    }
    rotate_layouts(cases);
    return cases;
}

void simulate_odd_signatures(Standalone& standalone) {
    SimulatedCalls calls(standalone);
    calls.on({{.ranks = 3}, {.ranks = 2}, {.ranks = 3, .is_guest = true}, {.ranks = 4, .nodes = 2}}, 1,
             [&](const SimulatedTeam& team, const CollCoverage& coverage) {
                 const CollCases cases = at_three_sizes(coverage, CollType::of<float>(detail::Reduction::sum));
                 calls.note(cases);
                 for (const CollCase& one : cases) {
                     for (const int odd : {0, team.size() - 1}) {
                         team.trying(fmt::format("{}, with another signature on rank {}", one.describe(), odd));
                         Simulator simulator = team.simulator(one.memory_size());
                         CollSimulation simulation(simulator, one.memory_size());
                         if (odd != 0) simulation.run({&one, 1}, {});
                         try {
                             simulation.run({&one, 1}, {.odd_rank = odd});
                         } catch (const WrongResult&) {
                             throw;
                         } catch (const UsageError&) {
                             simulator.cancel();  // the component has reported the disagreement itself
                         } catch (const Error&) {
                             for (int rank = 0; rank < team.size(); ++rank) {
                                 if (simulator.rank_at(rank).has_returned_error) throw;
                             }
                             simulator.cancel();  // ranks are left behind, as they should be
                         }
                     }
                 }
             });
}

void simulate_miscounts(Standalone& standalone) {
    SimulatedCalls calls(standalone);
    calls.on({{.ranks = 3}, {.ranks = 2}, {.ranks = 4, .is_guest = true}, {.ranks = 9, .nodes = 2}}, 1,
             [&](const SimulatedTeam& team, const CollCoverage& coverage) {
                 const CollCases cases = coverage.miscounted(true);
                 calls.note(cases);
                 for (const CollCase& one : cases) {
                     team.trying(one.describe());
                     Simulator simulator = team.simulator(one.memory_size());
                     CollSimulation simulation(simulator, one.memory_size());
                     try {
                         simulation.run({&one, 1}, {});
                     } catch (const UsageError&) {
                         simulator.cancel();
                     }
                 }
             });
}

void simulate_failing_services(Standalone& standalone) {
    SimulatedCalls calls(standalone);
    calls.on({{.ranks = 2}, {.ranks = 5, .nodes = 2}, {.ranks = 3}}, 1,
             [&](const SimulatedTeam& team, const CollCoverage& coverage) {
                 const CollCases cases = at_three_sizes(coverage);
                 calls.note(cases);
                 for (const CollCase& one : cases) {
                     // The buffers outlive the call, until it is cancelled.
                     std::optional<CollSimulation> simulation;
                     require_errors_passed_on(team, one.memory_size(), one.describe(), [&](Simulator& simulator) {
                         simulation.emplace(simulator, one.memory_size()).run({&one, 1}, {});
                     });
                 }
             });
}

/// Repeats the same calls in one team. What the component takes for them must come to an end.
void require_steady_memory(const SimulatedTeam& team, const CollCases& cases) {
    const std::string what = fmt::format("the same {} calls in one team", cases.size());
    team.trying(what);
    Simulator simulator = team.simulator(memory_for(cases));
    CollSimulation simulation(simulator, memory_for(cases));
    const auto allocated = [&] {
        std::size_t total = 0;
        for (int rank = 0; rank < team.size(); ++rank) total += simulator.rank_at(rank).allocated();
        return total;
    };
    const auto run_all = [&] {
        for (const CollCase& one : cases) simulation.run({&one, 1}, {});
    };
    // A tool may keep a small record of each call.
    require_no_growth(team.standalone.scope, 256 * cases.size() * static_cast<std::size_t>(team.size()), what, run_all);
    for (int run = 0; run < 12; ++run) {
        const std::size_t before = allocated();
        run_all();
        if (allocated() == before) return;
    }
    throw Error(
        fmt::format("each run of {} has taken more memory with `allocate`, which lasts until the team ends", what));
}

void simulate_passing_teams(Standalone& standalone) {
    SimulatedCalls calls(standalone);
    calls.on({{.ranks = 3}, {.ranks = 4, .nodes = 2}}, 1, [&](const SimulatedTeam& team, const CollCoverage& coverage) {
        const CollCases cases = at_three_sizes(coverage);
        if (!calls.note(cases)) return;
        require_no_leak(team, memory_for(cases), [&](Simulator& simulator) { check_coll(simulator, cases); });
        require_steady_memory(team, cases);
    });
}

}  // namespace

Cases simulated_coll_cases() {
    return {{"simulated", coll_clause, simulate_collectives, {"priority_for"}},
            {"simulated_types", types_clause, simulate_types},
            {"simulated_sizes", coll_clause, simulate_sizes},
            {"simulated_similar_calls", coll_clause, simulate_similar_calls},
            {"simulated_many_in_a_row",
             "coll.h: a faster rank may be any number of calls ahead, and a team makes any number of calls",
             simulate_many_calls},
            {"only_reads_its_input",
             "coll.h, input: it is constant unless the call is in place, and ends with its last block",
             simulate_protected_inputs},
            {"compares_signatures", signature_clause, simulate_odd_signatures},
            {"simulated_miscounts", miscount_clause, simulate_miscounts},
            {"equal_offers", offer_clause, compare_offers},
            {"passes_errors_on", error_clause, simulate_failing_services, {}, false},
            {"leaks_nothing", leak_clause, simulate_passing_teams, {}, false}};
}

}  // namespace tenon::check
