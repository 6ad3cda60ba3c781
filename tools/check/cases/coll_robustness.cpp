// The simulated cases of coll components that go beyond right results: disagreements, failures, leaks and stray
// accesses.
#include "tools/check/cases/coll_simulations.hpp"
#include "tools/check/cases/simulated_calls.hpp"
#include "tools/check/cases/team_offers.hpp"
#include "tools/check/cases/team_robustness.hpp"

#include <fmt/core.h>

namespace tenon::check {
namespace {

using framework::Operation;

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

/// Each operation at a small size and, unless the depth is quick, at three larger ones.
CollCases at_a_few_sizes(const CollCoverage& coverage, const CollType& type = CollType::usual()) {
    CollCases cases;
    for (const std::size_t size : {8UL, 1000UL, 9000UL, 150 * kibibyte}) {
        if (size > 8 && coverage.scope.depth == Depth::quick) break;
        for (const Operation operation : coverage.operations(mebibyte + 1))
            std::ranges::copy(coverage.repeated(operation, 1, size, type), std::back_inserter(cases));
    }
    rotate_layouts(cases);
    return cases;
}

void simulate_odd_signatures(Standalone& standalone) {
    SimulatedCalls calls(standalone);
    calls.on({{.ranks = 3}, {.ranks = 2}, {.ranks = 3, .is_guest = true}, {.ranks = 4, .nodes = 2}}, 1,
             [&](const SimulatedTeam& team, const CollCoverage& coverage) {
                 const CollCases cases = at_a_few_sizes(coverage, CollType::of<float>(detail::Reduction::sum));
                 calls.note(cases);
                 for (CollCase one : cases) {
                     for (const int odd : {0, team.size() - 1, 1}) {
                         one.layout().symmetric = odd == 0 ? CollCase::Ranks::all : CollCase::Ranks::none;
                         one.set_root(odd == 1 ? 1 : 0);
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
                 const CollCases cases = at_a_few_sizes(coverage);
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
        const CollCases cases = at_a_few_sizes(coverage);
        if (!calls.note(cases)) return;
        require_no_leak(team, memory_for(cases), [&](Simulator& simulator) { check_coll(simulator, cases); });
        require_steady_memory(team, cases);
    });
}

void simulate_unequal_colls(Standalone& standalone) {
    SimulatedCalls calls(standalone);
    with_unequal_parameters(standalone, [&](const SimulatedTeam& team) {
        const CollCoverage coverage = calls.coverage(team);
        const auto ranks = static_cast<std::size_t>(team.size());
        calls.one_by_one(team,
                         coverage.ladder(8, 8, standalone.scope.by_depth(100U, 5000U, 40'000U) * kibibyte / ranks));
        if (standalone.scope.depth != Depth::quick)
            calls.one_by_one(team, coverage.around_edges(0, 4 * mebibyte / ranks));
    });
    calls.conclude();
}

}  // namespace

Cases coll_robustness_cases() {
    return {{"only_reads_its_input",
             "coll.h, input: it is constant unless the call is in place, and ends with its last block",
             simulate_protected_inputs},
            {"compares_signatures", signature_clause, simulate_odd_signatures},
            {"simulated_miscounts", miscount_clause, simulate_miscounts},
            {"equal_offers", offer_clause, compare_offers},
            {"unequal_parameters", uniform_clause, simulate_unequal_colls, {}, false},
            {"passes_errors_on", error_clause, simulate_failing_services, {}, false},
            {"leaks_nothing", leak_clause, simulate_passing_teams, {}, false}};
}

}  // namespace tenon::check
