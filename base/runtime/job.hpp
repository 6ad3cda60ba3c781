#pragma once

#include "base/bootstrap/bootstrap.hpp"
#include "base/collectives/switchboard.hpp"
#include "base/experiment/experiment.hpp"
#include "base/memory/heap.hpp"
#include "base/memory/remote_memory.hpp"
#include "base/messages/post_office.hpp"
#include "base/node/board.hpp"
#include "base/node/node_memory.hpp"
#include "base/oversight/idle_detector.hpp"
#include "base/oversight/stall_watch.hpp"
#include "base/procedures/exchange.hpp"
#include "base/progress/engine.hpp"
#include "base/progress/lost_errors.hpp"
#include "base/progress/sentry.hpp"
#include "base/runtime/choices.hpp"
#include "base/runtime/component_services.hpp"
#include "base/runtime/trace_file.hpp"
#include "base/tasks/task_pool.hpp"
#include "base/teams/atlas.hpp"
#include "base/teams/team_state.hpp"
#include "framework/selection.hpp"

#include <unistd.h>

#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace tenon::base {

/// All the parts of one Runtime; Startup builds them.
class Job : public std::enable_shared_from_this<Job> {
public:
    Job() = default;
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    ~Job();

    [[nodiscard]] Bootstrap& bootstrap() const { return *bootstrap_; }
    [[nodiscard]] const Bootstrap::Place& place() const { return bootstrap_->place(); }
    [[nodiscard]] const framework::Configuration& configuration() const { return *configuration_; }
    [[nodiscard]] const params::Registry& parameters() const { return configuration_->parameters(); }
    [[nodiscard]] const std::vector<framework::Selection>& selections() const { return selections_; }
    [[nodiscard]] const NodeMemory& node_memory() const { return *node_memory_; }
    [[nodiscard]] Board& board() const { return *board_; }
    [[nodiscard]] Engine& engine() const { return *engine_; }
    [[nodiscard]] Peers& peers() const { return *peers_; }
    [[nodiscard]] Messenger& messenger() const { return *messenger_; }
    [[nodiscard]] Heap& heap() const { return *heap_; }
    [[nodiscard]] RemoteMemory& memory() const { return *memory_; }
    [[nodiscard]] PostOffice& post_office() const { return *post_office_; }
    [[nodiscard]] TaskPool& tasks() const { return *tasks_; }
    [[nodiscard]] const Placement& placement() const { return *placement_; }
    [[nodiscard]] Exchange& exchange() const { return *exchange_; }
    [[nodiscard]] const Atlas& atlas() const { return atlas_; }
    [[nodiscard]] Switchboard& switchboard() const { return *switchboard_; }
    [[nodiscard]] const std::shared_ptr<TeamState>& world() const { return world_; }
    [[nodiscard]] Choices& choices() const { return choices_; }
    [[nodiscard]] std::chrono::duration<double> age() const { return std::chrono::steady_clock::now() - birth_; }

    /// Whether calls into components are counted, for the usage summary.
    [[nodiscard]] bool is_metered() const { return parameters()["usage_summary"].text != "off"; }

    /// Null unless there is one.
    [[nodiscard]] Experiment* experiment() const { return experiment_.get(); }

    [[nodiscard]] const std::filesystem::path& launch_folder() const { return launch_folder_; }

    /// The path that a parameter has, from where the launcher ran. Empty if it is unset.
    [[nodiscard]] std::filesystem::path path_in(std::string_view parameter) const;

    /// Prints it, unless this process has already.
    void report_once(const std::string& message);

    /// For destructors. Does nothing after the shutdown or in a child of fork(), and lets no exception out.
    template <class Action>
    void while_running(Action action) noexcept {
        if (is_forked() || engine_->is_closed()) return;
        try {
            action();
        } catch (...) {
            if (!board_->has_failure()) report_lost("a destructor", std::current_exception());
        }
    }

    /// Collective, unless this rank or the job is failing. If all other ranks are waiting for something else, it
    /// returns early and goes on in the background: they may be waiting for this rank, which is about to exit with a
    /// failure.
    void shut_down() noexcept;

    [[noreturn]] void abort(int status, const std::string& message) noexcept;

    /// Ends all ranks without a word, and the job with that status, which may be 0.
    [[noreturn]] void end(int status) noexcept;

private:
    friend class Startup;

    [[nodiscard]] bool is_forked() const { return ::getpid() != process_; }
    [[noreturn]] void leave_at_once(Board::Cause cause, int status, const std::string& message) noexcept;

    // The steps of `shut_down`, in shutdown.cpp:
    void attempt(const std::function<void()>& steps) noexcept;
    void finish_own_work();
    void announce_arrival();
    bool wait_for_arrivals();
    void go_on_in_background();
    void leave_together(bool is_deferred);
    bool is_any_deferred(bool is_deferred);
    void close_parts() noexcept;
    void expect_partings();
    void wait_for_last_packets(bool may_meet);

    const pid_t process_ = ::getpid();
    const int exceptions_at_start_ = std::uncaught_exceptions();
    std::atomic<bool> all_have_arrived_ = false;  // at the shutdown; it publishes the next
    bool do_calls_differ_ = false;
    std::atomic<bool> all_are_leaving_ = false;
    std::shared_ptr<Job> immortal_;  // set when destroying the parts would block, or harm another process

    const std::chrono::steady_clock::time_point birth_ = std::chrono::steady_clock::now();
    std::filesystem::path launch_folder_;
    mutable Choices choices_;
    std::mutex reported_mutex_;
    std::set<std::string> reported_;

    // Each part uses only those above it, with two exceptions. The services reach later parts for components, and the
    // engine's ticker reaches those that are attached to it. The destructor stops the threads that do so first.
    std::unique_ptr<Bootstrap> bootstrap_;
    std::unique_ptr<framework::Configuration> configuration_;
    std::vector<framework::Selection> selections_;
    std::unique_ptr<NodeMemory> node_memory_;
    std::unique_ptr<Board> board_;
    std::unique_ptr<ComponentServices> services_;
    std::unique_ptr<Experiment> experiment_;
    std::unique_ptr<Lookout> lookout_;
    std::unique_ptr<Trace> trace_;  // null unless it is asked for
    std::unique_ptr<Engine> engine_;
    std::unique_ptr<Peers> peers_;
    std::unique_ptr<Messenger> messenger_;
    std::unique_ptr<Heap> heap_;
    std::unique_ptr<RemoteMemory> memory_;
    std::unique_ptr<PostOffice> post_office_;
    Atlas atlas_;
    std::unique_ptr<Switchboard> switchboard_;
    std::unique_ptr<StallWatch> stall_watch_;
    std::shared_ptr<TeamState> world_;
    std::unique_ptr<Placement> placement_;
    std::unique_ptr<TaskPool> tasks_;
    std::unique_ptr<Exchange> exchange_;
    std::unique_ptr<IdleDetector> idle_detector_;
    std::unique_ptr<TraceFile> trace_file_;
    std::unique_ptr<Sentry> sentry_;  // null unless a transport needs one
};

}  // namespace tenon::base
