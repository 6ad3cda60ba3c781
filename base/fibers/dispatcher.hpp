#pragma once

#include "base/fibers/deputy.hpp"
#include "base/fibers/fiber_pool.hpp"
#include "base/progress/hooks.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <functional>

namespace tenon::base {

/// Decides on which thread and stack a task runs, and suspends the tasks that wait.
///
///     a worker              runs each task on a fiber. While it has suspended tasks it does not return to the
///                           scheduler, but waits in the engine, and takes further tasks from there
///     the program's thread  lends its CPU to a Deputy while it waits
///     a task on a fiber     is suspended by its waits
///     a task that `get`     waits as the stack beneath it does
///     runs inline
class Dispatcher final : public TaskProgress {
public:
    struct Options {
        int workers;
        std::size_t stack_size;
        std::size_t stack_limit;
        bool keeps_order;   ///< what runs when must not depend on the clock
        bool uses_creator;  ///< the calling thread runs tasks itself, in place of the first deputy
        std::function<void()> bind_as_first_worker;
    };

    Dispatcher(Engine& engine, TaskSource& source, const Options& options);
    Dispatcher(const Dispatcher&) = delete;
    Dispatcher& operator=(const Dispatcher&) = delete;
    ~Dispatcher() = default;

    /// Runs a task on a thread of the scheduler's. Returns when all tasks that the thread has begun have ended.
    void run_on_worker(tenon_task& task) noexcept;

    TaskWork help(const HelpRequest& request) override;
    void wait(const Wait& what, Condition done) override;
    [[nodiscard]] bool has_tasks() const override { return !source_.is_idle(); }
    [[nodiscard]] std::string shortage_of_stacks() const override { return fibers_.shortage(); }
    void interrupt_waits() noexcept override;
    bool serve_calls_elsewhere() override;
    [[nodiscard]] bool holds_up_handlers() const override;
    void let_handlers_run() override;

    /// From now on, a wait that would suspend a task throws Cancelled.
    void cancel_waits() noexcept { is_ending_ = true; }

    /// Ends the deputies' threads until they are needed again. Returns false if one is busy.
    bool stop_deputies();

private:
    /// The calling thread's carrier, if that runs this Runtime's tasks.
    [[nodiscard]] Carrier* own_carrier() const noexcept {
        Carrier* const carrier = this_thread.carrier;
        return carrier != nullptr && carrier->runs_tasks_of(source_) ? carrier : nullptr;
    }
    [[nodiscard]] Deputy* deputy_of(const Carrier* carrier) noexcept;
    TaskWork help_through_deputy(const HelpRequest& request);
    [[gnu::noinline]] TaskWork lend(Deputy& deputy, tenon_task* first, const HelpRequest& request, bool has_calls);
    void throw_if_ending(const Wait& what);

    Engine& engine_;
    TaskSource& source_;
    const bool has_workers_;
    const bool keeps_order_;
    std::atomic<bool> is_ending_ = false;
    std::atomic<bool> has_interrupted_ = false;
    alignas(utils::false_sharing_size) std::atomic<int> suspended_ = 0;  // the tasks in `wait`
    alignas(utils::false_sharing_size) FiberPool fibers_;

    // The second is for `serve_calls_elsewhere`, and for a thread that the first does not serve.
    std::array<Deputy, 2> deputies_;
};

}  // namespace tenon::base
