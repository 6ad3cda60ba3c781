#pragma once

#include "base/bootstrap/council.hpp"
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

    Council begin(const std::map<std::string, std::string>& program_settings);
    Council connect(const std::map<std::string, std::string>& program_settings);
    void agree_on_settings(Council& council);
    void meet_node(Council& council, NodeFileExchange exchange);
    void find_nodes(Council& council);
    void open_transports(Council& council);
    void build_parts();
    void start_scheduler();
    void join_nodes();
    void post_sentry();
    void survey();
    void form_world();

    Job& job_;
    const Gathering* gathering_;
    utils::Environment environment_;
    params::Settings settings_;
    CpuShare share_{};
    Lookout::Keepers keepers_;
    int nodes_ = 1;
};

}  // namespace tenon::base
