#pragma once

#include "base/bootstrap/bootstrap_agreement.hpp"
#include "base/runtime/job.hpp"

#include <tenon/gathering.hpp>

#include <map>
#include <memory>
#include <string>

namespace tenon::base {

/// Builds a job, step by step and with all ranks in step.
class Startup {
public:
    /// Without a `gathering`, the ranks are those that the launcher has started.
    static std::shared_ptr<Job> run(const std::map<std::string, std::string>& program_settings,
                                    const Gathering* gathering = nullptr);

    /// A job that has no more than its bootstrap and its open transports, for the caller to drive. It has no shutdown.
    static std::shared_ptr<Job> run_until_transports();

private:
    explicit Startup(Job& job, const Gathering* gathering = nullptr)
        : job_(job), gathering_(gathering), environment_(utils::read_environment()) {}

    BootstrapAgreement begin(const std::map<std::string, std::string>& program_settings);
    BootstrapAgreement connect(const std::map<std::string, std::string>& program_settings);
    void agree_on_settings(BootstrapAgreement& agreement);
    void meet_node(BootstrapAgreement& agreement, NodeFileExchange exchange);
    void find_nodes(BootstrapAgreement& agreement);
    void open_transports(BootstrapAgreement& agreement);
    void build_parts();
    void start_scheduler();
    void open_world();
    void join_nodes();
    void start_progress_thread();
    void survey();
    void form_world();
    [[nodiscard]] std::string explain_job() const;

    Job& job_;
    const Gathering* gathering_;
    utils::Environment environment_;
    params::Settings settings_;
    CpuShare share_{};
    FailureDetector::Agents agents_;
    int nodes_ = 1;
};

}  // namespace tenon::base
