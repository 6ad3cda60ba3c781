#pragma once

#include "base/bootstrap/bootstrap_agreement.hpp"
#include "base/runtime/job.hpp"

#include <tenon/gathering.hpp>

#include <map>
#include <memory>
#include <string>

namespace tenon::base {

/// Builds a Job. Until the parts are built, the ranks communicate only through the Bootstrap, and a BootstrapAgreement
/// turns an error on one rank into the same exception on all.
class Startup {
public:
    /// Collective over the processes of `gathering` or, if that is null, over those that the launcher has started.
    /// With a `host`, the job is a guest beneath that MPI.
    static std::shared_ptr<Job> run(const std::map<std::string, std::string>& program_settings,
                                    const Gathering* gathering = nullptr, HostMpi* host = nullptr);

    /// Stops once the transports are open, so that `tenon check` can drive them directly. Such a Job has no engine, and
    /// `shut_down` must not be called on it.
    static std::shared_ptr<Job> run_until_transports();

private:
    explicit Startup(Job& job, const Gathering* gathering = nullptr)
        : job_(job), gathering_(gathering), environment_(utils::read_environment()) {}

    void start(const std::map<std::string, std::string>& program_settings);
    BootstrapAgreement begin(const std::map<std::string, std::string>& program_settings);
    BootstrapAgreement connect(const std::map<std::string, std::string>& program_settings);
    void agree_on_settings(BootstrapAgreement& agreement);
    [[nodiscard]] std::string explain_job() const;

    // startup_node.cpp
    void attach_to_node(BootstrapAgreement& agreement, NodeFileExchange exchange);
    void find_nodes(BootstrapAgreement& agreement);
    void open_transports(BootstrapAgreement& agreement);

    // startup_parts.cpp
    void build_parts();
    void build_message_layers();
    void start_scheduler();
    void open_world();

    // startup_world.cpp
    void connect_failure_detectors();
    void start_progress_thread(bool is_unmapped);
    [[nodiscard]] bool maps_neighbour() const;
    bool complete_job_map();
    void settle_team_settings(bool is_unsettled);
    void form_world();

    Job& job_;
    const Gathering* gathering_;
    utils::Environment environment_;
    params::Settings settings_;
    std::vector<CpuSet> host_cpus_;  ///< the CPUs of each rank on this host
    CpuShare share_{};               ///< this rank's share of them
    FailureDetector::Agents agents_;
    int nodes_ = 1;
    std::size_t default_heap_size_ = 0;
};

}  // namespace tenon::base
