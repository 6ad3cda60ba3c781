#include "tools/check/cases/simulated_teams.hpp"

#include <fmt/core.h>

#include <malloc.h>

#include <cstring>
#include <filesystem>
#include <set>

namespace tenon::check {
namespace {

// Larger nodes do not exist, and take long to simulate.
constexpr int most_ranks_on_a_node = 130;

// Small teams are simulated in more shapes than large ones.
constexpr int most_guest_ranks = 17;
constexpr int most_ranks_in_all_shapes = 6;

constexpr const char* hardware_advice = ". If it needs a real job, declare TENON_COMPONENT_NEEDS_HARDWARE";

std::set<int> team_sizes_up_to(int most_ranks, const Scope& scope) {
    std::set sizes = {1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 33, 65, most_ranks * 2 / 3, most_ranks};
    for (int ranks = 1; ranks <= scope.by_depth(0, 20, 70); ++ranks) sizes.insert(ranks);
    if (scope.depth != Depth::quick) sizes.insert({24, 27, 31, 32, 63, 64, 128, 129});
    if (scope.depth != Depth::quick && most_ranks > 512) sizes.insert({127, 255, 256, 257, 513});
    std::erase_if(sizes, [&](int ranks) { return ranks == 0 || ranks > most_ranks; });
    return sizes;
}

std::vector<Cluster> clusters_up_to(int most_ranks, const Scope& scope) {
    std::vector<Cluster> clusters;
    for (const int ranks : team_sizes_up_to(most_ranks, scope)) {
        for (const int nodes : std::set{1, std::min(ranks, 2 + ranks / 7)}) {
            Cluster cluster{.ranks = ranks, .nodes = nodes, .is_cyclic = ranks % 4 == 1};
            clusters.push_back(cluster);
            cluster.is_guest = true;
            if (ranks > 1 && ranks <= most_guest_ranks) clusters.push_back(cluster);
        }
        if (scope.depth == Depth::quick || ranks == 1 || ranks > 70) continue;
        const std::array<Cluster, 5> others = {{{.ranks = ranks, .is_oversubscribed = true},
                                                {.ranks = ranks, .nodes = ranks},
                                                {.ranks = ranks, .transport = "tcp"},
                                                {.ranks = ranks, .nodes = std::min(ranks, 3), .is_cyclic = true},
                                                {.ranks = ranks, .nodes = 1 + ranks / 8, .packages = 2}}};
        for (std::size_t index = 0; index < others.size(); ++index) {
            if (ranks <= most_ranks_in_all_shapes || static_cast<std::size_t>(ranks) % others.size() == index)
                clusters.push_back(others.at(index));
        }
    }
    std::erase_if(clusters, [](const Cluster& one) { return one.ranks > one.nodes * most_ranks_on_a_node; });
    return clusters;
}

std::string describe_place(const Cluster& cluster) {
    return fmt::format(
        "among {} simulated ranks on {} nodes{}{}{}{}{}, ", cluster.ranks, cluster.nodes,
        cluster.is_cyclic && cluster.nodes > 1 ? " in turn" : "", cluster.packages > 1 ? " of two packages" : "",
        cluster.is_oversubscribed ? " with few CPUs" : "", cluster.transport.empty() ? "" : " without shared memory",
        cluster.is_guest ? " under `tenon mpi`" : "");
}

/// Runs a check on clusters, and keeps what the component has answered there.
class ClusterTour {
public:
    ClusterTour(Standalone& standalone, const TeamCheck& check) : standalone_(standalone), check_(check) {
        if (standalone.component.needs_hardware()) throw Skipped("it declares that it needs its hardware");
    }

    void visit(const Cluster& cluster) {
        framework::Component& component = standalone_.component;
        const std::string where = describe_place(cluster);
        standalone_.scope.trying(where + "the choice of components");
        const SimulatedJob job(standalone_.configuration, cluster);
        const framework::TeamPlan whole = cluster.plan(standalone_.configuration);
        if (const auto offer = cluster.offer_of(component); offer && offer->delegates != 0) {
            require(cluster.is_guest,
                    where + "its offer has `delegates`, which team.h allows only for a `guest` shape");
            has_delegated_ = true;
            return;
        }
        const framework::Plan& plan =
            &whole.barrier.selection.framework() == &component.framework() ? whole.barrier : whole.coll;
        refusal_ = plan.selection.reason_against(component.name()).value_or(refusal_);
        if (std::ranges::count(plan.selection.chosen(), component.name()) == 0) {
            ++declined;
            return;
        }
        try {
            check_({standalone_, cluster, plan, where});
        } catch (const framework::Unusable& unusable) {
            give_up(fmt::format("{}its create failed: {}{}", where, unusable.what(), hardware_advice));
        } catch (const Error& error) {
            standalone_.scope.trying(where);  // the error names the step
            give_up(where + error.what());
        }
        ++served;
    }

    /// Why it has served no team.
    [[nodiscard]] std::string excuse() const {
        if (has_delegated_) throw Skipped("it stands for the MPI, which makes its calls");
        return "it serves no simulated team: " + refusal_;
    }

    int served = 0;
    int declined = 0;

private:
    Standalone& standalone_;
    const TeamCheck& check_;
    std::string refusal_ = "it is never chosen";
    bool has_delegated_ = false;
};

int most_simulated_ranks(const Standalone& standalone, int usual) {
    return standalone.simulated_ranks != 0 ? standalone.simulated_ranks : usual;
}

/// All that the component answers about a shape, for an offer of `offer_size` bytes.
std::string answers_of(framework::Component& component, const tenon_team_shape& shape, std::size_t offer_size) {
    const bool is_barrier = &component.framework() == &framework::barrier_framework();
    const tenon_host* const host = component.host().table();
    const auto query =
        is_barrier ? component.table().as<tenon_barrier_table>().query : component.table().as<tenon_coll_table>().query;
    constexpr unsigned char unwritten = 0xa5;
    std::array<tenon_team_offer, 4> room{};
    const std::span beyond = std::span(reinterpret_cast<unsigned char*>(room.data()), sizeof room).subspan(offer_size);
    std::ranges::fill(beyond, unwritten);
    tenon_team_offer& offer = room.front();
    offer.struct_size = static_cast<std::uint32_t>(offer_size);
    const bool accepts = query(host, &shape, &offer) == TENON_OK;
    if (std::ranges::count(beyond, unwritten) != std::ssize(beyond))
        throw Error(fmt::format("`query` has written beyond an offer whose `struct_size` is {}", offer_size));
    if (!accepts) return "";
    std::string text = fmt::format("priority {}, {} flags, {} shared bytes, grouping {}, groups of {}", offer.priority,
                                   offer.flag_count, offer.shared_size, offer.grouping, offer.largest_group);
    if (is_barrier || !component.table().has("priority_for")) return text;
    std::uint64_t hash = 0;
    for (framework::Operation operation = 0; operation < framework::barrier_operation; ++operation) {
        for (std::size_t size = 1; size <= std::size_t{1} << 40; size *= 2) {
            const std::int32_t priority = component.table().as<tenon_coll_table>().priority_for(
                host, &shape, operation, framework::has_size(operation) ? size : 0);
            hash = scramble(hash + static_cast<std::uint32_t>(priority));
        }
    }
    return text + fmt::format(", and answers of `priority_for` with the hash {:08x}", hash >> 32);
}

std::ptrdiff_t entries_in(const char* folder) {
    std::error_code ignored;
    return std::distance(std::filesystem::directory_iterator(folder, ignored), {});
}

}  // namespace

Simulator SimulatedTeam::simulator(std::size_t buffers, const Model& model, std::uint64_t seed) const {
    const auto ranks = static_cast<std::size_t>(size());
    return {standalone.configuration, cluster, model, ranks + 1000 * seed,
            buffers * 16 * std::min<std::size_t>(ranks, 8)};
}

void on_each_cluster(Standalone& standalone, int most_ranks, const TeamCheck& check) {
    ClusterTour tour(standalone, check);
    most_ranks = most_simulated_ranks(standalone, most_ranks);
    for (const Cluster& cluster : clusters_up_to(most_ranks, standalone.scope)) tour.visit(cluster);
    if (tour.served == 0) give_up(tour.excuse() + hardware_advice);
    standalone.scope.not_covered(fmt::format("teams of more than {} ranks", most_ranks));
    if (tour.declined != 0) {
        standalone.scope.not_covered(fmt::format("{} of {} simulated teams, for which it is not chosen", tour.declined,
                                                 tour.declined + tour.served));
    }
}

void on_clusters(Standalone& standalone, const std::vector<Cluster>& wanted, const TeamCheck& check) {
    ClusterTour tour(standalone, check);
    const int most_ranks = most_simulated_ranks(standalone, most_ranks_on_a_node);
    for (const Cluster& cluster : wanted) {
        if (cluster.ranks <= most_ranks) tour.visit(cluster);
    }
    for (const Cluster& cluster : clusters_up_to(most_ranks, {.depth = Depth::usual})) {
        if (tour.served == 0 && cluster.ranks > 1) tour.visit(cluster);
    }
    if (tour.served == 0) throw Skipped(tour.excuse());
}

void compare_offers(Standalone& standalone) {
    const std::vector<Cluster> clusters = {
        {.ranks = 2}, {.ranks = 3, .is_guest = true}, {.ranks = 5, .nodes = 2}, {.ranks = 17, .nodes = 4}};
    on_clusters(standalone, clusters, [&](const SimulatedTeam& team) {
        SimulatedJob job(standalone.configuration, team.cluster);
        const tenon_team_shape shape = team.cluster.shape();
        const std::string first = answers_of(standalone.component, shape, sizeof(tenon_team_offer));
        for (int rank = 0; rank < team.size(); ++rank) {
            job.switch_to(rank);
            const std::string own = answers_of(standalone.component, shape, sizeof(tenon_team_offer));
            if (!own.empty() && own != first)
                throw Error(fmt::format("rank 0 has offered {}; and then rank {} has offered {}", first, rank, own));
        }
        if (!team.cluster.is_guest) answers_of(standalone.component, shape, offsetof(tenon_team_offer, delegates));
    });
}

// A cache or a pool that has a bound stops growing, and so does the allocator's own.
void require_no_growth(const Scope& scope, std::size_t least_bytes, const std::string& what,
                       const std::function<void()>& work) {
    using Amounts = std::array<std::ptrdiff_t, 3>;
    constexpr std::array units = {"bytes of the heap", "file descriptors", "threads"};
    const auto measure = [] {
        const struct mallinfo2 heap = ::mallinfo2();
        return Amounts{static_cast<std::ptrdiff_t>(heap.uordblks + heap.hblkhd), entries_in("/proc/self/fd"),
                       entries_in("/proc/self/task")};
    };
    const Amounts least = {static_cast<std::ptrdiff_t>(least_bytes), 1, 1};
    work();
    Amounts before = measure();
    if (before.front() == 0) scope.not_covered("leaks of memory, because this allocator gives no figures");
    Amounts growth = {PTRDIFF_MAX, PTRDIFF_MAX, PTRDIFF_MAX};
    std::size_t growing = 0;
    for (int run = 0; run < 12; ++run) {
        work();
        const Amounts after = measure();
        growing = growth.size();
        for (std::size_t kind = growth.size(); kind-- > 0;) {
            growth.at(kind) = std::min(growth.at(kind), after.at(kind) - before.at(kind));
            if (growth.at(kind) >= least.at(kind)) growing = kind;
        }
        if (growing == growth.size()) return;
        before = after;
    }
    throw Error(
        fmt::format("each run of {} has left at least {} more {} in use", what, growth.at(growing), units.at(growing)));
}

void require_no_leak(const SimulatedTeam& team, std::size_t buffers, const std::function<void(Simulator&)>& use) {
    constexpr int teams = 8;
    constexpr std::size_t smallest_allocation = 16;
    const std::string what = fmt::format("{} teams that are created, used and destroyed", teams);
    team.trying(what);
    require_no_growth(team.standalone.scope, smallest_allocation * teams * static_cast<std::size_t>(team.size()), what,
                      [&] {
                          for (int made = 0; made < teams; ++made) {
                              Simulator simulator = team.simulator(buffers);
                              if (made != 0) use(simulator);  // `destroy` may come before any call
                          }
                      });
}

void require_errors_passed_on(const SimulatedTeam& team, std::size_t buffers, const std::string& what,
                              const std::function<void(Simulator&)>& use) {
    if (team.standalone.component.host().validates()) throw Skipped("mca_validate uses the services too");
    for (const int rank : std::set{0, team.size() / 2, team.size() - 1}) {
        team.trying(fmt::format("{}, with services that fail on rank {}", what, rank));
        for (const char* service : {"signal", "send", "receive", "test", "combine"}) {
            for (int number = 1; number <= team.standalone.scope.by_depth(1, 8, 100); ++number) {
                Simulator simulator = team.simulator(buffers);
                Simulator::Rank& failing = simulator.rank_at(rank);
                failing.failure = {service, number};
                try {
                    use(simulator);
                } catch (const Error&) {
                    if (failing.failure.countdown != 0) throw;
                }
                if (failing.failure.countdown != 0) break;
                if (!failing.has_returned_error)
                    throw Error(fmt::format("{}: on rank {}, `{}` has returned an error, and the component has not",
                                            what, rank, service));
                simulator.cancel();
            }
        }
    }
}

}  // namespace tenon::check
