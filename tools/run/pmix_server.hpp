#pragma once

#include "base/bootstrap/pmix_info.hpp"
#include "base/topology/machine.hpp"
#include "tools/run/tool_server.hpp"
#include "utils/environment.hpp"
#include "utils/file_descriptor.hpp"

#include <map>
#include <string>

namespace tenon::tools {

/// The PMIx server of one job on this machine. There is at most one in a process. The library calls its callbacks on
/// its own thread. They record what ranks do in the JobState, and pass the requests of tools to the ToolServer.
class PmixServer {
public:
    /// Tools find the server through rendezvous files in `folder`. If `folder` is empty, tools are not served. Messages
    /// that ranks log go to `diagnostics`.
    PmixServer(const base::Machine& machine, const std::string& folder, JobState& state, ToolServer& tool_server,
               utils::FileDescriptor diagnostics);
    PmixServer(const PmixServer&) = delete;
    PmixServer& operator=(const PmixServer&) = delete;
    ~PmixServer();

    /// If a tool has started this launcher, applies that tool's launch directives to the job.
    void take_launch_directives(JobSpec& spec) const;

    /// The ranks find `values` through Bootstrap::job_value.
    void register_job(const JobSpec& spec, const std::map<std::string, std::string>& values);

    /// Adds the variables with which that rank finds the server.
    void set_up_environment(int rank, utils::Environment& environment) const;

    /// Adds a line to the diagnostics. Returns false if their reader is too far behind.
    bool log(std::string_view text) const;

    /// Sets the status with which the process exits if the destructor hangs or crashes. That can happen because PMIx
    /// 4.2 frees a record twice if its rank dies while connecting.
    void set_exit_status(int status) { exit_status_ = status; }

private:
    static pmix_server_module_t callbacks();
    static void listen_for_ready_ranks();

    /// Drops the connection of a rank that is connecting, and returns false, if its process is another user's.
    [[nodiscard]] bool admit() const;

    template <class Change>
    static pmix_status_t note(const pmix_proc_t* process, Change change);

    // Most PMIx callbacks get no context pointer, so they find the server here.
    static inline PmixServer* running = nullptr;

    JobState& state_;
    int size_ = 0;  // of the job
    ToolServer& tool_server_;
    utils::FileDescriptor diagnostics_;
    pmix_proc_t name_;
    base::PmixInfo directives_;  // the library goes on using the topology in it
    bool has_parent_tool_;
    int exit_status_ = 1;
};

}  // namespace tenon::tools
