#include "tools/check/simulator/cluster.hpp"

#include "framework/transport/transport.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

namespace tenon::check {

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

std::string Cluster::transport_under(const framework::Configuration& configuration) const {
    if (!transport.empty() || nodes > 1) return transport;
    const framework::Selection selection(configuration, framework::transport_framework(), "this job",
                                         framework::query_priority<tenon_transport_table>);
    return selection.ranked().empty() ? "" : selection.ranked().front();
}

framework::TeamPlan Cluster::plan(const framework::Configuration& configuration) const {
    const std::vector<framework::Site> all = sites();
    const auto divide = [&](std::uint32_t grouping, int largest) {
        std::vector<framework::Site> seen = all;
        for (framework::Site& site : seen) site.package *= grouping == TENON_GROUPING_PACKAGE ? 1 : 0;
        return framework::Groups(seen, largest, is_oversubscribed, true);
    };
    return framework::TeamPlan::make(
        configuration,
        {"the world team", framework::shape_of(all, is_oversubscribed, true), transport_under(configuration), divide});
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
