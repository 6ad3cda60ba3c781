#include "tools/check/cases/coll_simulations.hpp"

#include "tools/check/cases/simulated_calls.hpp"

#include <fmt/core.h>

#include <numeric>

namespace tenon::check {
namespace {

using framework::Operation;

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

/// One rank is late for the first of three like calls, so the others reuse whatever they think is free.
void simulate_late_ranks(SimulatedCalls& calls, const SimulatedTeam& team) {
    constexpr std::size_t like_calls = 3;
    const CollCoverage coverage = calls.coverage(team);
    CollCases cases;
    for (const std::size_t size :
         team.size() <= 5 ? std::vector<std::size_t>{8, 600, 20'000} : std::vector<std::size_t>{8}) {
        for (const Operation operation : coverage.operations(size))
            std::ranges::copy(coverage.repeated(operation, like_calls, size), std::back_inserter(cases));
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
                         calls.in_a_row(team, coverage.repeated(operation, scope.by_depth(70U, 1100U, 5000U), 8),
                                        {.late_rank = late}, even);
                     if (!is_first) continue;
                     calls.in_a_row(
                         team, coverage.repeated(operation, longest * 2 / static_cast<std::size_t>(team.size()), 8),
                         {.straggler_interval = 16}, even);
                     calls.in_a_row(team, coverage.repeated(operation, scope.by_depth(20U, 300U, 3000U), 20'000),
                                    {.straggler_interval = 16}, even);
                 }
                 is_first = false;
             });
    scope.not_covered(fmt::format("more than {} calls of one operation in a row", longest));
}

}  // namespace

Cases simulated_coll_cases() {
    return {{"simulated", coll_clause, simulate_collectives, {"priority_for"}},
            {"simulated_types", types_clause, simulate_types},
            {"simulated_sizes", coll_clause, simulate_sizes},
            {"simulated_similar_calls", coll_clause, simulate_similar_calls},
            {"simulated_many_in_a_row",
             "coll.h: a faster rank may be any number of calls ahead, and a team makes any number of calls",
             simulate_many_calls}};
}

}  // namespace tenon::check
