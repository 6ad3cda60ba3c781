#include "tools/check/simulator/cluster.hpp"

#include "framework/barrier/barrier.hpp"
#include "framework/coll/coll.hpp"
#include "framework/transport/transport.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace tenon::check {
namespace {

// The link to the MPI is private to Tenon, so no other transport can use it.
constexpr const char* mpi_transport = "native";

/// Whether a guest would send through its MPI. By priority, only shared memory comes before that.
bool prefers_mpi_transport(const framework::Configuration& configuration, int nodes) {
    const framework::Filter filter(configuration.parameters()["transport"].text);
    std::vector<std::string> names = filter.preferred();
    names.insert(names.end(), {"shm", mpi_transport});
    std::erase_if(names, [&](const std::string& name) { return !filter.allows(name) || (nodes > 1 && name == "shm"); });
    return !names.empty() && names.front() == mpi_transport;
}

/// On several nodes, `transport` is the one between them, and shared memory is taken to serve inside each.
bool maps_nodes(const Cluster& cluster) {
    return cluster.nodes > 1 || cluster.transport.empty() || cluster.transport == "shm";
}

}  // namespace

std::vector<framework::Site> Cluster::sites() const {
    if (nodes > ranks) throw UsageError(fmt::format("{} ranks cannot be spread over {} nodes", ranks, nodes));
    std::vector<framework::Site> sites;
    for (std::int64_t rank = 0; rank < ranks; ++rank) {
        const std::int64_t package = is_cyclic ? rank / nodes : rank * nodes * packages / ranks;
        sites.push_back({.node = static_cast<std::int32_t>(is_cyclic ? rank % nodes : rank * nodes / ranks),
                         .package = static_cast<std::int32_t>(package % packages)});
    }
    return sites;
}

tenon_team_shape Cluster::shape() const {
    tenon_team_shape shape = framework::shape_of(sites(), is_oversubscribed, maps_nodes(*this));
    shape.guest = is_guest ? 1 : 0;
    return shape;
}

std::string Cluster::transport_under(const framework::Configuration& configuration) const {
    if (transport.empty() && is_guest && prefers_mpi_transport(configuration, nodes)) return mpi_transport;
    if (!transport.empty() || nodes > 1) return transport;
    const framework::Selection selection(configuration, framework::transport_framework(), "this job",
                                         framework::query_priority<tenon_transport_table>);
    return selection.ranked().empty() ? "" : selection.ranked().front();
}

std::optional<tenon_team_offer> Cluster::offer_of(framework::Component& component) const {
    try {
        return framework::query_offer(component, shape());
    } catch (const framework::Declined&) {
        return std::nullopt;
    }
}

framework::TeamPlan Cluster::plan(const framework::Configuration& configuration) const {
    const std::vector<framework::Site> all = sites();
    const auto divide = [&](std::uint32_t grouping, int largest) {
        std::vector<framework::Site> seen = all;
        for (framework::Site& site : seen) site.package *= grouping == TENON_GROUPING_PACKAGE ? 1 : 0;
        return framework::Groups(seen, largest, is_oversubscribed, maps_nodes(*this));
    };
    return framework::TeamPlan::make(configuration,
                                     {"the world team", shape(), transport_under(configuration), divide});
}

bool needs_mpi(framework::Configuration& configuration, framework::Component& component) {
    const framework::Framework* const own = &component.framework();
    if (own == &framework::transport_framework()) return component.name() == mpi_transport;
    if ((own != &framework::barrier_framework() && own != &framework::coll_framework()) || component.needs_hardware())
        return false;
    const auto serves_some_team = [&](bool is_guest) {
        constexpr std::array samples = {std::pair(2, 1), std::pair(2, 2), std::pair(16, 1), std::pair(256, 8)};
        return std::ranges::any_of(samples, [&](const std::pair<int, int>& sample) {
            const Cluster cluster{.ranks = sample.first, .nodes = sample.second, .is_guest = is_guest};
            const SimulatedJob job(configuration, cluster);
            return cluster.offer_of(component).has_value();
        });
    };
    return !serves_some_team(false) && serves_some_team(true);
}

SimulatedJob::SimulatedJob(framework::Configuration& configuration, const Cluster& cluster)
    : sites_(cluster.sites()),
      local_sizes_(static_cast<std::size_t>(cluster.nodes)),
      job_{.struct_size = sizeof(tenon_job),
           .rank = 0,
           .ranks = cluster.ranks,
           .local_rank = 0,
           .local_ranks = 0,
           .nodes = cluster.nodes} {
    for (const framework::Site& site : sites_)
        local_ranks_.push_back(local_sizes_[static_cast<std::size_t>(site.node)]++);
    switch_to(0);
    configuration.catalog().join(*this);
}

void SimulatedJob::switch_to(int rank) {
    job_.rank = rank;
    job_.local_rank = local_rank_of(rank);
    job_.local_ranks = local_sizes_[static_cast<std::size_t>(node_of(rank))];
}

int SimulatedJob::local_rank_of(int rank) const noexcept {
    const bool is_local = rank >= 0 && rank < job_.ranks && node_of(rank) == node_of(job_.rank);
    return is_local ? local_ranks_[static_cast<std::size_t>(rank)] : -1;
}

void SimulatedJob::refuse() { throw Error("that service needs a real job"); }

}  // namespace tenon::check
