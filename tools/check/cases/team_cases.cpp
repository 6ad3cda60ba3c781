// The cases of barrier and coll components.
#include "base/runtime/job.hpp"
#include "tools/check/cases/case.hpp"
#include "tools/check/job_checks.hpp"
#include "tools/check/simulator/simulated_checks.hpp"

#include <fmt/core.h>

#include <set>

namespace tenon::check {
namespace {

// Larger nodes do not exist, and take long to simulate.
constexpr int most_ranks_on_a_node = 130;

constexpr const char* serves_no_small_call = "it serves no call of these sizes";

// Small teams are simulated a second time, as guests.
constexpr int most_guest_ranks = 17;

std::vector<Cluster> clusters_up_to(int most_ranks) {
    std::vector<Cluster> clusters;
    for (const int ranks :
         std::set{1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 33, 65, most_ranks * 2 / 3, most_ranks}) {
        for (const int nodes : std::set{1, std::min(ranks, 2 + ranks / 7)}) {
            if (ranks == 0 || ranks > most_ranks || ranks > nodes * most_ranks_on_a_node) continue;
            Cluster cluster{.ranks = ranks, .nodes = nodes, .is_cyclic = ranks % 4 == 1};
            clusters.push_back(cluster);
            cluster.is_guest = true;
            if (ranks > 1 && ranks <= most_guest_ranks) clusters.push_back(cluster);
        }
    }
    return clusters;
}

/// Calls `run(cluster, plan)` for each of a range of simulated clusters in which the component serves the world team.
template <class Run>
void on_each_cluster(Standalone& standalone, int most_ranks, Run run) {
    if (standalone.component.needs_hardware()) throw Skipped("it declares that it needs its hardware");
    if (standalone.simulated_ranks != 0) most_ranks = standalone.simulated_ranks;
    const auto plan_in = [&](const framework::TeamPlan& whole) -> const framework::Plan& {
        return &whole.barrier.selection.framework() == &standalone.component.framework() ? whole.barrier : whole.coll;
    };
    const std::string advice = ". If it needs a real job, declare TENON_COMPONENT_NEEDS_HARDWARE";
    std::string refusal = "it is never chosen";
    bool has_run = false;
    bool has_delegated = false;
    for (const Cluster& cluster : clusters_up_to(most_ranks)) {
        const std::string where = fmt::format("among {} simulated ranks on {} nodes{}, ", cluster.ranks, cluster.nodes,
                                              cluster.is_guest ? " under `tenon mpi`" : "");
        const SimulatedJob job(standalone.configuration, cluster);
        const framework::TeamPlan whole = cluster.plan(standalone.configuration);
        if (const auto offer = cluster.offer_of(standalone.component); offer && offer->delegates != 0) {
            require(cluster.is_guest,
                    where + "its offer has `delegates`, which team.h allows only for a `guest` shape");
            has_delegated = true;
            continue;
        }
        const framework::Selection& selection = plan_in(whole).selection;
        refusal = selection.reason_against(standalone.component.name()).value_or(refusal);
        if (std::ranges::count(selection.chosen(), standalone.component.name()) == 0) continue;
        try {
            run(cluster, plan_in(whole));
        } catch (const framework::Unusable& unusable) {
            give_up(fmt::format("{}its create failed: {}{}", where, unusable.what(), advice));
        } catch (const Error& error) {
            give_up(where + error.what());
        }
        has_run = true;
    }
    if (has_delegated && !has_run) throw Skipped("it stands for the MPI, which makes its calls");
    require(has_run, "it serves no simulated team: " + refusal + advice);
}

constexpr Model shuffled = {.jitter = 50'000};

void simulate_barriers(Standalone& standalone) {
    on_each_cluster(standalone, 1024, [&](const Cluster& cluster, const framework::Plan& /*plan*/) {
        Simulator simulator(standalone.configuration, cluster, shuffled, static_cast<std::uint64_t>(cluster.ranks));
        check_barrier(simulator, cluster.ranks > most_ranks_on_a_node ? 2 : 6);
    });
}

std::vector<CollCase> served_by(const std::string& name, const framework::Plan& plan, std::vector<CollCase> cases) {
    std::erase_if(cases, [&](const CollCase& one) {
        return plan.name_on(plan.route(one.operation(), one.count() * sizeof(Element))) != name;
    });
    return cases;
}

void simulate_collectives(Standalone& standalone) {
    bool has_served = false;
    on_each_cluster(standalone, 384, [&](const Cluster& cluster, const framework::Plan& plan) {
        const auto ranks = static_cast<std::size_t>(cluster.ranks);
        std::vector<CollCase> cases =
            served_by(standalone.component.name(), plan,
                      awkward_cases(cluster.ranks, std::max(20'000 / ranks, 2 * ranks + 3), ranks));
        if (ranks > 40) std::erase_if(cases, [](const CollCase& one) { return one.count() != 1; });
        Simulator simulator(standalone.configuration, cluster, shuffled, ranks, memory_for(cases));
        check_coll(simulator, cases);
        has_served = has_served || !cases.empty();
    });
    if (!has_served) throw Skipped(serves_no_small_call);
}

/// Runs `check` on the world team, and on a split team that has only some of the ranks, in reverse order.
template <class Check>
std::string on_two_teams(InJob& job, Check check) {
    job.require_use();
    const Team& world = job.runtime.world();
    const std::string fault = check(world);
    const Team part = world.split(world.rank() % 3 == 2 ? 1 : 0, -world.rank());
    const std::string in_part = job.is_used_by(part) ? check(part) : "";
    return fault.empty() && !in_part.empty() ? "in a team that is split off, " + in_part : fault;
}

std::string hold_all_ranks(InJob& job) {
    return on_two_teams(job, [](const Team& team) { return check_barrier(team); });
}

template <bool is_asynchronous>
std::string match_the_reference(InJob& job) {
    const auto cases_for = [&](const Team& team) {
        return served_by(
            job.name, state_of(team).components().plan().coll,
            awkward_cases(team.size(), 200'000 / static_cast<std::size_t>(team.size()), is_asynchronous ? 1 : 2));
    };
    job.require_use();
    if (cases_for(job.runtime.world()).empty()) throw Skipped(serves_no_small_call);
    return on_two_teams(job, [&](const Team& team) { return check_coll(team, cases_for(team), is_asynchronous); });
}

/// Checks one call for each operation and each range of sizes that the component serves.
std::string match_on_every_route(InJob& job) {
    constexpr std::size_t usual_size = 1'200'000;
    constexpr std::size_t most_bytes = std::size_t{96} << 20;
    job.require_use();
    const Team& world = job.runtime.world();
    const framework::Plan& plan = state_of(world).components().plan().coll;
    const auto ranks = static_cast<std::size_t>(world.size());
    std::string fault;
    bool has_served = false;
    for (framework::Operation operation = 0; operation < framework::barrier_operation; ++operation) {
        for (std::size_t above = 0; const framework::SizeRule& route : plan.routes[operation]) {
            const std::size_t least = std::exchange(above, route.largest) / sizeof(Element) + 1;
            const std::size_t count =
                std::max(least, std::min(route.largest, usual_size / ranks * 2) / sizeof(Element));
            if (plan.name_on(route) != job.name || count > most_bytes / sizeof(Element) / (2 * ranks)) continue;
            const std::array one = {CollCase(operation, world.size(), count, 3)};
            const std::string wrong = check_coll(world, one, false);
            if (fault.empty()) fault = wrong;
            has_served = true;
        }
    }
    return has_served ? fault : "it serves no call whose buffers fit in 96 MiB, so none could be tried";
}

std::string serve_built_in_types(InJob& job) {
    job.require_use();
    return check_built_in_types(job.runtime.world());
}

// Runs enough barriers to overflow a 16-bit counter, but stops early after about two seconds.
std::string hold_for_long(InJob& job) {
    job.require_use();
    const Team& world = job.runtime.world();
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(2);
    for (int thousands = 0; thousands < 66 && world.allreduce(std::chrono::steady_clock::now() > end ? 1 : 0, max) == 0;
         ++thousands) {
        for (int barrier = 0; barrier < 1000; ++barrier) world.barrier();
    }
    return check_barrier(world);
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
    if (!call || !job.is_used_by(team) || (call->round != 0) == has_entry) return {};
    return fmt::format("a pending barrier stood in round {}", call->round);
}

/// The last rank calls `odd` while the others call `usual`. All must get an error, and the team must work again
/// afterwards.
template <class Odd, class Usual>
std::string survive_disagreement(InJob& job, Odd odd, Usual usual) {
    job.require_use();
    const Team team = job.runtime.world().split(0);
    if (team.size() == 1) throw Skipped("one rank always agrees");
    try {
        team.rank() == team.size() - 1 ? odd(team) : usual(team);
        return "a call ended well, although another rank had made a different one";
    } catch (const UsageError&) {
        team.barrier();
        return team.allreduce(1, sum) == team.size() ? "" : "the next allreduce was wrong";
    }
}

std::string cancel_a_barrier(InJob& job) {
    return survive_disagreement(
        job, [](const Team& team) { std::ignore = team.allocate<int>(1); }, [](const Team& team) { team.barrier(); });
}

std::string cancel_a_collective(InJob& job) {
    std::vector<int> values(50'000);
    return survive_disagreement(
        job, [&](const Team& team) { team.allreduce(std::span(values).first(3), sum); },
        [&](const Team& team) { team.allreduce(values, sum); });
}

constexpr const char* barrier_clause =
    "barrier.h, test: returns TENON_OK once every rank has entered the barrier, and TENON_PENDING until then";
constexpr const char* coll_clause =
    "coll.h, test: returns TENON_OK once this rank's output is written, no peer will touch its buffers and it owes "
    "them "
    "nothing";

}  // namespace

Cases barrier_cases() {
    return {{"simulated", barrier_clause, simulate_barriers},
            {"holds_all_ranks", barrier_clause, hold_all_ranks, {"wait"}},
            {"many_in_a_row", "barrier.h, start: the number has 64 bits, and rises by one", hold_for_long},
            {"names_its_round",
             "barrier.h, round: the round that a pending barrier stands in, from 1",
             name_a_round,
             {"round"}},
            {"can_be_abandoned",
             "barrier.h, cancel: abandons a pending barrier; if it is absent, destroy copes with one",
             cancel_a_barrier,
             {"cancel"}}};
}

Cases coll_cases() {
    return {
        {"simulated", coll_clause, simulate_collectives, {"priority_for"}},
        {"blocking_calls", coll_clause, match_the_reference<false>, {"wait", "priority_for"}},
        {"queued_calls", coll_clause, match_the_reference<true>},
        {"every_route", coll_clause, match_on_every_route, {"priority_for"}},
        {"built_in_types",
         "coll.h, tenon_coll_call: elements of any size and alignment, and `reduction` says what `combine` does",
         serve_built_in_types},
        {"ranks_that_disagree",
         "coll.h, signature: stays pending if the ranks' calls differ; then cancel, or else destroy, abandons the call",
         cancel_a_collective,
         {"cancel"}}};
}

}  // namespace tenon::check
