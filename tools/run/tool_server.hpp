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
    /// A tool's request to start the job. It waits until it is told the job's name, or that there is none.
    struct Spawn {
        JobSpec order;
        std::exception_ptr error;
        std::function<void(const std::string* job)> reply;
    };

    /// With `blank`, one tool may fill that in.
    ToolServer(JobState& state, std::optional<JobSpec> blank) : state_(state), blank_(std::move(blank)) {}

    /// The ledger has news when there is one.
    std::optional<Spawn> take_spawn();

    [[nodiscard]] InputFeeder& input() { return input_; }

    /// Gives the tools that have asked a copy of the ranks' output. It waits for one that is slow.
    void offer_output(Origin origin, std::string_view text);

    /// Tells the tools, and gives them a moment to take the news.
    void see_off(int status);

    // PMIx's requests:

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
    std::atomic<std::size_t> bytes_since_look_ = 0;

    std::mutex mutex_;
    std::optional<JobSpec> blank_;
    std::optional<Spawn> spawn_;
};

}  // namespace tenon::tools
