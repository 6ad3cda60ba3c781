// The host's side of the scheduler framework.
#pragma once

#include "framework/component.hpp"

#include <tenon/mca/scheduler.h>

namespace tenon::framework {

const Framework& scheduler_framework();

/// A scheduler component's pool of workers. scheduler.h has the contract of each call.
class Scheduler {
public:
    /// Throws Declined if the component cannot create its pool.
    Scheduler(Component& component, int workers);
    Scheduler(const Scheduler&) = delete;
    Scheduler& operator=(const Scheduler&) = delete;
    ~Scheduler() { table_.destroy(instance_); }

    [[nodiscard]] int workers() const noexcept { return workers_; }
    [[nodiscard]] bool can_withdraw() const noexcept { return can_withdraw_; }
    [[nodiscard]] bool can_stop() const { return component_.table().has("stop"); }

    void submit(tenon_task& task) { component_.expect_ok(table_.submit(instance_, &task), "submit"); }
    bool run_one() {
        static constexpr tenon_task_filter every_task{};
        return component_.ok_unless(TENON_RETRY, table_.run_one(instance_, &every_task), "run_one");
    }
    bool idle() { return component_.ok_unless(TENON_PENDING, table_.test_idle(instance_), "test_idle"); }
    bool withdraw(tenon_task& task) noexcept { return table_.withdraw(instance_, &task) == TENON_OK; }
    void stop() noexcept { table_.stop(instance_); }
    [[nodiscard]] tenon_worker_counters counters(int worker) const;

private:
    Component& component_;
    const tenon_scheduler_table table_;
    void* instance_ = nullptr;
    int workers_;
    bool can_withdraw_;
};

}  // namespace tenon::framework
