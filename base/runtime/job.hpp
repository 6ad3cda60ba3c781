#pragma once

#include "base/bootstrap/bootstrap.hpp"
#include "base/coll/team_dispatcher.hpp"
#include "base/health/idle_detector.hpp"
#include "base/health/stall_detector.hpp"
#include "base/mailbox/mailbox_table.hpp"
#include "base/node/host_barrier.hpp"
#include "base/node/node_control_block.hpp"
#include "base/node/node_memory.hpp"
#include "base/progress/engine.hpp"
#include "base/progress/lost_errors.hpp"
#include "base/progress/progress_thread.hpp"
#include "base/rma/heap.hpp"
#include "base/rma/remote_memory.hpp"
#include "base/rpc/rpc_engine.hpp"
#include "base/runtime/component_services.hpp"
#include "base/runtime/trace_file.hpp"
#include "base/tasks/task_pool.hpp"
#include "base/team/job_map.hpp"
#include "base/team/selection_log.hpp"
#include "base/team/team_settings.hpp"
#include "base/team/team_state.hpp"
#include "framework/recorder_pool.hpp"
#include "framework/selection.hpp"

#include <unistd.h>

#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace tenon::base {

/// Owns all the parts of one Runtime. Startup builds the parts, and hands each one the other parts that it uses. No
/// part ever sees the Job. Its getters are for base/api, which turns the program's calls into calls on the parts.
class Job : public std::enable_shared_from_this<Job> {
public:
    Job() = default;
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    ~Job();

    [[nodiscard]] const JobMap& job_map() const { return job_map_; }
    [[nodiscard]] Bootstrap& bootstrap() const { return *bootstrap_; }
    [[nodiscard]] const Bootstrap::ProcInfo& proc_info() const { return bootstrap_->proc_info(); }
    [[nodiscard]] const framework::Configuration& configuration() const { return *configuration_; }
    [[nodiscard]] const params::Registry& parameters() const { return configuration_->parameters(); }
    [[nodiscard]] const std::vector<framework::Selection>& selections() const { return selections_; }
    [[nodiscard]] NodeControlBlock& control_block() const { return *control_block_; }
    [[nodiscard]] Engine& engine() const { return *engine_; }
    [[nodiscard]] EndpointTable& endpoints() const { return *endpoints_; }
    [[nodiscard]] AmDispatcher& am_dispatcher() const { return *am_dispatcher_; }
    [[nodiscard]] Heap& heap() const { return *heap_; }
    [[nodiscard]] RemoteMemory& memory() const { return *memory_; }
    [[nodiscard]] Rendezvous& rendezvous() const { return *rendezvous_; }
    [[nodiscard]] TwoSided& two_sided() const { return *two_sided_; }
    [[nodiscard]] MailboxTable& mailbox_table() const { return *mailbox_table_; }
    [[nodiscard]] TaskPool& tasks() const { return *tasks_; }
    [[nodiscard]] RpcEngine& rpc_engine() const { return *rpc_engine_; }
    [[nodiscard]] TeamDispatcher& team_dispatcher() const { return *team_dispatcher_; }
    [[nodiscard]] StallDetector& stall_detector() const { return *stall_detector_; }
    [[nodiscard]] const std::shared_ptr<TeamState>& world() const { return world_; }

    /// Whether calls into components are counted, for the usage summary.
    [[nodiscard]] bool is_metered() const { return parameters()["usage_summary"].text != "off"; }

    /// Null unless rank 0 is to write a run record.
    [[nodiscard]] framework::RecorderPool* recorders() const { return recorders_.get(); }

    /// Runs `action` on behalf of a destructor, and lets no exception escape. Does nothing after the shutdown, once the
    /// rank has left at its own pace, or in a child of fork().
    template <class Action>
    void while_running(Action action) noexcept {
        if (is_forked() || engine_->is_closed() || departure_ == Departure::at_own_pace) return;
        try {
            action();
        } catch (...) {
            if (!control_block_->has_failure()) report_lost("a destructor", std::current_exception());
        }
    }

    enum class Departure : std::uint8_t {
        none,
        together,
        at_own_pace  ///< the shutdown continues in the background at once, and the exit status is the program's alone
    };

    /// Collective, unless this rank or the job is failing. If the other ranks are all blocked in some other wait, the
    /// call returns early and the shutdown continues on a background thread. The reason is that they may be waiting for
    /// this rank, whose program may be about to exit with a failure. shutdown.cpp describes the steps. A second call
    /// does nothing.
    void shut_down(Departure departure = Departure::together) noexcept;

    /// Ends all ranks, and reports `message`. A status that would read as success is replaced by 1.
    [[noreturn]] void abort(int status, const std::string& message) noexcept;

    /// Ends all ranks without a message. The job exits with `status`, which may be 0.
    [[noreturn]] void end(int status) noexcept;

private:
    friend class Startup;

    [[nodiscard]] std::chrono::duration<double> elapsed() const {
        return std::chrono::steady_clock::now() - start_time_;
    }

    /// The value of a path parameter, resolved against the folder in which the launcher ran. Empty if it is unset.
    [[nodiscard]] std::filesystem::path path_in(std::string_view parameter) const;

    [[nodiscard]] bool is_forked() const { return ::getpid() != process_; }
    [[noreturn]] void exit_now(NodeControlBlock::Cause cause, int status, const std::string& message) noexcept;

    struct RankStates {
        bool is_any_deferred;  ///< some rank's shutdown is running in the background
        bool can_all_call;     ///< the job is recorded, and the world team can make the calls for that
    };

    // The steps of `shut_down`, in shutdown.cpp:
    void attempt(const std::function<void()>& steps) noexcept;
    void finish_own_work();
    void announce_arrival();
    bool wait_for_arrivals();
    void continue_in_background();
    void shut_down_collectively(bool is_deferred);
    RankStates exchange_states(bool is_deferred);
    void close_parts() noexcept;
    void expect_disconnects();
    void wait_for_last_packets(bool may_use_barrier);

    const pid_t process_ = ::getpid();
    const int exceptions_at_start_ = std::uncaught_exceptions();
    std::atomic<Departure> departure_ = Departure::none;  // set when the shutdown begins
    bool is_inside_task_ = false;                         // a task has begun the shutdown, by calling exit()
    // Any thread that polls may set these three. `all_have_arrived_` is set when the first barrier of the shutdown
    // completes, and publishes `do_calls_differ_`. `all_are_leaving_` is set when the world's queue has closed.
    std::atomic<bool> all_have_arrived_ = false;
    bool do_calls_differ_ = false;
    std::atomic<bool> all_are_leaving_ = false;
    // Keeps the Job alive for ever when destroying its parts would block (a task is still running), or would harm
    // another process (in a child of fork()).
    std::shared_ptr<Job> leaked_self_;

    const std::chrono::steady_clock::time_point start_time_ = std::chrono::steady_clock::now();
    std::filesystem::path launch_folder_;
    HostMpi* host_ = nullptr;  // null unless the job is a guest
    SelectionLog selection_log_;
    params::JobFacts facts_;  // known on rank 0 alone
    std::unique_ptr<framework::RecorderPool> recorders_;

    // The parts are destroyed from the last to the first, and each uses only those above it. There are three
    // exceptions:
    // - `services_` calls later parts on behalf of components.
    // - The engine's timer thread calls the parts that are attached to the engine.
    // - Teams use `tasks_` and `rpc_engine_`, but never from their destructors.
    // Because of the first two, the destructor begins by stopping the threads that make such calls.
    std::unique_ptr<Bootstrap> bootstrap_;
    std::unique_ptr<framework::Configuration> configuration_;
    std::vector<framework::Selection> selections_;
    HostBarrier host_barrier_;  // empty unless this host has several nodes
    std::unique_ptr<NodeMemory> node_memory_;
    std::unique_ptr<NodeControlBlock> control_block_;
    std::unique_ptr<ComponentServices> services_;
    std::unique_ptr<TeamSettings> team_settings_;
    std::unique_ptr<FailureDetector> failure_detector_;
    std::unique_ptr<Trace> trace_;  // null unless trace_file is set
    std::unique_ptr<Engine> engine_;
    std::unique_ptr<EndpointTable> endpoints_;
    std::unique_ptr<AmDispatcher> am_dispatcher_;
    std::unique_ptr<Heap> heap_;
    std::unique_ptr<RemoteMemory> memory_;
    std::unique_ptr<Rendezvous> rendezvous_;
    std::unique_ptr<TwoSided> two_sided_;
    std::unique_ptr<MailboxTable> mailbox_table_;
    JobMap job_map_;
    std::unique_ptr<TeamDispatcher> team_dispatcher_;
    std::unique_ptr<StallDetector> stall_detector_;
    std::unique_ptr<Allocator> allocator_;
    std::shared_ptr<TeamState> world_;
    std::unique_ptr<Placement> placement_;
    std::unique_ptr<TaskPool> tasks_;
    std::unique_ptr<RpcEngine> rpc_engine_;
    std::unique_ptr<IdleDetector> idle_detector_;
    std::unique_ptr<TraceFile> trace_file_;
    std::unique_ptr<ProgressThread> progress_thread_;  // null unless a transport needs one
};

}  // namespace tenon::base
