// The cases of barrier components.
#include "base/runtime/job.hpp"
#include "tools/check/cases/team_cases.hpp"
#include "tools/check/cases/team_offers.hpp"
#include "tools/check/cases/team_robustness.hpp"
#include "tools/check/job_checks.hpp"

#include <fmt/core.h>

#include <future>

namespace tenon::check {
namespace {

/// Each rank of a small team is late once, and a few of a large one. In between, the ranks go at their own pace.
std::vector<int> stragglers_among(int ranks, const Scope& scope) {
    std::vector<int> stragglers = {no_straggler, ranks - 1};
    if (ranks > 130) {
        if (scope.depth != Depth::quick) stragglers.insert(stragglers.end(), {0, ranks * 5 / 8, back_to_back});
        return stragglers;
    }
    const int step = ranks <= scope.by_depth(9, 33, 130) ? 1 : ranks / scope.by_depth(2, 7, 7);
    for (int rank = 0; rank < ranks; rank += step) stragglers.push_back(rank);
    stragglers.insert(stragglers.end(), ranks <= 9 ? scope.by_depth(10U, 100U, 1000U) : 2U, back_to_back);
    stragglers.push_back(ranks / 2);
    return stragglers;
}

void simulate_barriers(Standalone& standalone) {
    on_each_cluster(standalone, 1024, [&](const SimulatedTeam& team) {
        team.trying("barriers");
        Simulator simulator = team.simulator();
        check_barrier(simulator, stragglers_among(team.size(), standalone.scope));
        // The first barrier differs from the others: it meets flags and shared bytes that are still 0.
        for (int late = 0; team.size() <= standalone.scope.by_depth(3, 9, 33) && late < team.size(); ++late) {
            Simulator fresh = team.simulator();
            check_barrier(fresh, std::array{late, back_to_back, late});
        }
    });
}

// Every barrier has a straggler, so the one at which a counter wraps around has one too.
void simulate_many_barriers(Standalone& standalone) {
    const int barriers = standalone.scope.by_depth(600, 132'000, 1'100'000);
    const std::vector<Cluster> clusters = {{.ranks = 2}, {.ranks = 5, .nodes = 2}};
    on_clusters(standalone, clusters, [&](const SimulatedTeam& team) {
        std::vector<int> stragglers(static_cast<std::size_t>(team.size() <= 5 ? barriers : barriers * 5 / team.size()));
        for (std::uint64_t index = 0; int& straggler : stragglers)
            straggler = static_cast<int>(scramble(index++) % static_cast<std::uint64_t>(team.size()));
        team.trying(fmt::format("{} barriers in a row", stragglers.size()));
        Simulator simulator = team.simulator(0, {.jitter = unruly_model.jitter});
        check_barrier(simulator, stragglers);
        standalone.scope.not_covered(fmt::format("barriers with numbers above {}", stragglers.size()));
    });
}

void simulate_unequal_barriers(Standalone& standalone) {
    with_unequal_parameters(standalone, [&](const SimulatedTeam& team) {
        team.trying("barriers");
        Simulator simulator = team.simulator();
        check_barrier(simulator, stragglers_among(team.size(), standalone.scope));
    });
}

void simulate_failing_signals(Standalone& standalone) {
    on_clusters(standalone, {{.ranks = 2}, {.ranks = 7, .nodes = 2}}, [](const SimulatedTeam& team) {
        require_errors_passed_on(team, 0, "two barriers", [](Simulator& simulator) { check_barrier(simulator, 2); });
    });
}

void simulate_passing_barriers(Standalone& standalone) {
    on_clusters(standalone, {{.ranks = 6}, {.ranks = 6, .nodes = 2}}, [](const SimulatedTeam& team) {
        require_no_leak(team, 0, [](Simulator& simulator) { check_barrier(simulator, 2); });
    });
}

std::string hold_all_ranks(InJob& job) {
    return on_two_teams(job, [&](const Team& team) { return check_barrier(team, job.scope.by_depth(60, 300, 3000)); });
}

std::string hold_for_long(InJob& job) {
    job.require_use();
    const Team& world = job.runtime.world();
    repeat_for_long(job, [&] {
        for (int barrier = 0; barrier < 1000; ++barrier) world.barrier();
    });
    return check_barrier(world);
}

/// One team's barrier must stay pending while those of the others complete. `late` enters it only after them.
std::string hold_beside_others(const Team& held, std::span<const Team> teams, int late) {
    Future<void> pending = held.rank() == late ? Future<void>() : held.barrier_async();
    for (const Team& other : teams) {
        // The teams' barriers have different numbers.
        for (std::ptrdiff_t more = &other - teams.data(); &other != &held && more >= 0; --more) other.barrier();
    }
    const bool has_left = held.rank() != late && pending.ready();
    state_of(teams[&held == &teams.front() ? 1 : 0]).check_agreement({.name = "a conformance case"});
    held.rank() == late ? held.barrier() : pending.get();
    return has_left
               ? fmt::format("rank {} left a barrier before rank {} had entered it, while other teams passed theirs",
                             held.rank(), late)
               : "";
}

std::string hold_several_teams(InJob& job) {
    std::string fault;
    {
        const std::vector<Team> teams = reordered_teams(job, 3);
        for (int round = 0; teams.size() > 1 && round < job.scope.by_depth(6, 60, 600); ++round) {
            const Team& held = teams[static_cast<std::size_t>(round) % teams.size()];
            const std::string own = hold_beside_others(held, teams, round / 3 % held.size());
            if (fault.empty()) fault = own;
        }
    }
    const std::string later = on_passing_teams(job, [](const Team& team) { return check_barrier(team, 10); });
    return fault.empty() ? later : fault;
}

std::string hold_in_threads(InJob& job) {
    return in_several_threads(job, [&](const Team& team) {
        for (int barrier = 0; barrier < job.scope.by_depth(2, 20, 200); ++barrier)
            std::async(std::launch::async, [&] { return team.barrier_async(); }).get().get();
        return check_barrier(team, job.scope.by_depth(20, 400, 4000));
    });
}

std::string name_a_round(InJob& job) {
    job.require_use();
    const Team& world = job.runtime.world();
    base::TeamState& others = state_of(world);
    const Team team = world.split(0);
    const bool has_entry = job_of(world).configuration().catalog().find(job.framework, job.name)->table().has("round");
    Future<void> early = team.rank() == 0 ? team.barrier_async() : Future<void>();
    std::optional<base::UnfinishedCall> call;
    for (const auto end = std::chrono::steady_clock::now() + wait_limit;
         team.rank() == 0 && !call && !early.ready() && std::chrono::steady_clock::now() < end;) {
        call = state_of(team).coll_queue().unfinished();
    }
    others.check_agreement({.name = "a conformance case"});
    team.rank() == 0 ? early.get() : team.barrier();
    // A wrapper without the entry has the rounds of what it wraps.
    const bool wraps =
        state_of(team).components().plan().barrier.instances.front().children[TENON_CHILD_FLAT] != nullptr;
    if (!call || !job.is_used_by(team) || (call->round != 0) == has_entry || (wraps && !has_entry)) return {};
    return fmt::format("a pending barrier stood in round {}", call->round);
}

std::string cancel_a_barrier(InJob& job) {
    return survive_disagreement(
        job, [](const Team& team) { std::ignore = team.allocate<int>(1); }, [](const Team& team) { team.barrier(); });
}

constexpr const char* barrier_clause =
    "barrier.h, test: returns TENON_OK once every rank has entered the barrier, and TENON_PENDING until then";
constexpr const char* number_clause = "barrier.h, start: the number has 64 bits, and rises by one";

}  // namespace

Cases barrier_cases() {
    return {{"simulated", barrier_clause, simulate_barriers},
            {"simulated_many_in_a_row", number_clause, simulate_many_barriers},
            {"equal_offers", offer_clause, compare_offers},
            {"unequal_parameters", uniform_clause, simulate_unequal_barriers, {}, false},
            {"passes_errors_on", error_clause, simulate_failing_signals, {}, false},
            {"leaks_nothing", leak_clause, simulate_passing_barriers},
            {"holds_all_ranks", barrier_clause, hold_all_ranks, {"wait"}},
            {"many_in_a_row", number_clause, hold_for_long, {}, false},
            {"several_teams", barrier_clause, hold_several_teams, {}, false},
            {"several_threads", threads_clause, hold_in_threads, {}, false},
            {"names_its_round",
             "barrier.h, round: the round that a pending barrier stands in, from 1",
             name_a_round,
             {"round"}},
            {"can_be_abandoned",
             "barrier.h, cancel: abandons a pending barrier; if it is absent, destroy copes with one",
             cancel_a_barrier,
             {"cancel"}}};
}

}  // namespace tenon::check
