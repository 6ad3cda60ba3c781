#pragma once

#include "base/bootstrap/pmix_info.hpp"
#include "base/topology/machine.hpp"
#include "tools/run/tool_server.hpp"
#include "utils/environment.hpp"
#include "utils/file_descriptor.hpp"

#include <map>
#include <string>

namespace tenon::tools {

/// The PMIx server of one job on this machine. There is at most one in a process.
class PmixServer {
public:
    /// Tools find it by files in `folder`. If that is empty, it serves none. What ranks log goes to `diagnostics`.
    PmixServer(const base::Machine& machine, const std::string& folder, JobState& state, ToolServer& desk,
               utils::FileDescriptor diagnostics);
    PmixServer(const PmixServer&) = delete;
    PmixServer& operator=(const PmixServer&) = delete;
    ~PmixServer();

    /// If a tool has started this launcher, applies what it has asked of the job.
    void take_launch_directives(JobSpec& order) const;

    /// The ranks find `values` through Bootstrap::job_value.
    void register_job(const JobSpec& order, const std::map<std::string, std::string>& values);

    /// Adds what lets that rank find the server.
    void admit(int rank, utils::Environment& environment) const;

    /// Adds a line to the diagnostics. Returns false if their reader is too far behind.
    bool log(std::string_view text) const;

    /// PMIx 4.2 frees a record twice if its rank dies while connecting, and may then hang or crash when the server is
    /// destroyed. The process exits with this status if so.
    void set_exit_status(int status) { exit_status_ = status; }

private:
    static pmix_server_module_t callbacks();
    static void listen_for_ready_ranks();

    template <class Change>
    static pmix_status_t note(const pmix_proc_t* process, Change change);

    // Most of PMIx's calls carry no pointer of the host's.
    static inline PmixServer* running = nullptr;

    JobState& state_;
    int size_ = 0;  // of the job
    ToolServer& desk_;
    utils::FileDescriptor diagnostics_;
    pmix_proc_t name_;
    base::PmixInfo directives_;  // the library goes on using the topology in it
    bool has_parent_tool_;
    int exit_status_ = 1;
};

}  // namespace tenon::tools
