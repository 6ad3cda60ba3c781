#pragma once

#include "tools/run/input_feeder.hpp"
#include "tools/run/job_spec.hpp"
#include "tools/run/job_state.hpp"

#include <pmix_server.h>

#include <atomic>
#include <exception>
#include <functional>

namespace tenon::tools {

/// Serves the PMIx tools that attach to the launcher, such as debuggers and `tenon ps`. The requests come on PMIx's
/// thread.
class ToolServer {
public:
    /// A tool's request to start the job. The tool waits until `reply` gets the job's name, or null on failure.
    struct Spawn {
        JobSpec spec;
        std::exception_ptr error;
        std::function<void(const std::string* job)> reply;
    };

    /// With --wait-for-tool, `blank` is the job that one tool may complete with a spawn request.
    ToolServer(JobState& state, std::optional<JobSpec> blank) : state_(state), blank_(std::move(blank)) {}

    /// Returns the pending spawn request, if any. The JobState wakes the main thread when one arrives.
    std::optional<Spawn> take_spawn();

    [[nodiscard]] InputFeeder& input() { return input_; }

    /// Copies the ranks' output to the tools that have asked for it, and waits for a slow tool. The threads that
    /// forward output call it.
    void offer_output(Origin origin, std::string_view text);

    /// Tells the tools that the job has ended, and gives them a moment to disconnect.
    void notify_job_end(int status);

    // The handlers of PMIx's requests.

    void connect(std::span<const pmix_info_t> details, pmix_tool_connection_cbfunc_t reply, void* request);
    pmix_status_t query(std::span<const pmix_query_t> queries, pmix_info_cbfunc_t reply, void* request) const;
    pmix_status_t pull_output();
    pmix_status_t push_input(std::span<const pmix_proc_t> targets, std::span<const pmix_info_t> directives,
                             const pmix_byte_object_t* bytes, pmix_op_cbfunc_t reply, void* request);
    pmix_status_t spawn(std::span<const pmix_info_t> directives, std::span<const pmix_app_t> programs,
                        pmix_spawn_cbfunc_t reply, void* request);
    void release(std::span<const pmix_info_t> details);
    void note_ready(const pmix_proc_t& source);

private:
    JobState& state_;
    InputFeeder input_;
    std::atomic<int> tools_ = 0;
    std::atomic<bool> is_output_wanted_ = false;
    std::atomic<std::size_t> bytes_since_check_ = 0;

    /// Guards the two members below. No other lock is taken under it.
    std::mutex mutex_;
    std::optional<JobSpec> blank_;
    std::optional<Spawn> spawn_;
};

}  // namespace tenon::tools
