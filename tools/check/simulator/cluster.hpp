#pragma once

#include "framework/job_services.hpp"
#include "framework/team/plan.hpp"

#include <optional>
#include <string>
#include <vector>

namespace tenon::check {

/// The shape of a hypothetical job, for which components are queried or simulated.
struct Cluster {
    [[nodiscard]] std::vector<framework::Site> sites() const;
    [[nodiscard]] tenon_team_shape shape() const;

    /// Returns `transport` if it is set. Otherwise it returns the transport that the job would try first, or an empty
    /// string if that depends on the network. The components of `configuration` must have joined a job.
    [[nodiscard]] std::string transport_under(const framework::Configuration& configuration) const;

    /// What a barrier or coll component offers to the world team, unless it declines. It must have joined a job.
    [[nodiscard]] std::optional<tenon_team_offer> offer_of(framework::Component& component) const;

    /// The components that the world team of such a job would use.
    [[nodiscard]] framework::TeamPlan plan(const framework::Configuration& configuration) const;

    int ranks = 2;
    int nodes = 1;
    int packages = 1;        ///< on each node
    bool is_cyclic = false;  ///< consecutive ranks are on different nodes
    bool is_oversubscribed = false;
    bool is_guest = false;  ///< the job runs under `tenon mpi`
    std::string transport = {};
};

/// Whether the component runs only under `tenon mpi`. To ask it, this makes the components join a SimulatedJob.
bool needs_mpi(framework::Configuration& configuration, framework::Component& component);

/// The host services of a hypothetical job. Services that need a real job fail.
class SimulatedJob final : public framework::JobServices {
public:
    /// Makes the components of `configuration` join this job. After its destruction, they may not be used until they
    /// join another.
    SimulatedJob(framework::Configuration& configuration, const Cluster& cluster);
    SimulatedJob(const SimulatedJob&) = delete;
    SimulatedJob& operator=(const SimulatedJob&) = delete;
    ~SimulatedJob() = default;

    /// Sets the rank that components see in the following calls.
    void switch_to(int rank);
    [[nodiscard]] int node_of(int rank) const { return sites_[static_cast<std::size_t>(rank)].node; }

    [[nodiscard]] const tenon_job& job() const override { return job_; }
    [[nodiscard]] int local_rank_of(int rank) const noexcept override;
    void bind_worker(int /*index*/) override { refuse(); }
    int worker_distance(int /*first*/, int /*second*/) noexcept override { return 0; }
    void worker_idle() noexcept override {}
    void wake(int /*rank*/) noexcept override {}
    void lose_peer(int /*rank*/, std::string_view /*reason*/) noexcept override {}
    [[nodiscard]] bool has_failed() const noexcept override { return false; }
    std::string_view job_blob(const std::string& /*owner*/) override { refuse(); }
    void publish(const std::string& /*key*/, const std::string& /*value*/) override { refuse(); }
    std::string lookup(int /*rank*/, const std::string& /*key*/) override { refuse(); }
    std::byte* map_node_memory(const std::string& /*name*/, std::size_t /*size*/) override { refuse(); }
    void commit_node_memory(std::span<std::byte> /*range*/) override { refuse(); }
    void decommit_node_memory(std::span<std::byte> /*range*/) noexcept override {}
    const tenon_table_header* find_extension(const char* /*name*/, std::uint16_t /*major*/) noexcept override {
        return nullptr;
    }

private:
    [[noreturn]] static void refuse();

    std::vector<framework::Site> sites_;
    std::vector<int> local_ranks_;  // by rank
    std::vector<int> local_sizes_;  // by node
    tenon_job job_;
};

}  // namespace tenon::check
