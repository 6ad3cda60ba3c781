#include "tools/check/cases/simulated_teams.hpp"

#include <fmt/core.h>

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
    // A barrier is simulated on larger teams than a coll, and on more of them: it costs far less.
    const bool is_dense = most_ranks > 512;
    for (int ranks = 1; ranks <= scope.by_depth(0, is_dense ? 70 : 20, 70); ++ranks) sizes.insert(ranks);
    if (scope.depth != Depth::quick) sizes.insert({24, 27, 31, 32, 63, 64, 128, 129});
    if (scope.depth != Depth::quick && is_dense) sizes.insert({81, 100, 127, 243, 255, 256, 257, 512, 513, 729, 1023});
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

}  // namespace

Simulator SimulatedTeam::simulator(std::size_t buffers, const Model& model, std::uint64_t seed) const {
    const auto ranks = static_cast<std::size_t>(size());
    return {standalone.configuration,
            cluster,
            model,
            ranks + 1000 * seed,
            buffers * 16 * std::min<std::size_t>(ranks, 8),
            of_odd_ranks};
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

}  // namespace tenon::check
