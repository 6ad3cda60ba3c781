// The host's side of the scheduler framework.
#pragma once

#include "framework/stack.hpp"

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
    ~Scheduler() = default;

    /// Throws Declined if the wrapper cannot create its object.
    void wrap(Component& wrapper);

    [[nodiscard]] int workers() const noexcept { return workers_; }
    [[nodiscard]] bool can_withdraw() const noexcept { return can_withdraw_; }
    [[nodiscard]] bool can_stop() const { return component_.table().has("stop"); }

    void submit(tenon_task& task) { component_.expect_ok(stack_.call(&T::submit, &task), "submit"); }
    bool run_one() {
        static constexpr tenon_task_filter every_task{};
        return component_.ok_unless(TENON_RETRY, stack_.call(&T::run_one, &every_task), "run_one");
    }
    bool idle() { return component_.ok_unless(TENON_PENDING, stack_.call(&T::test_idle), "test_idle"); }
    bool withdraw(tenon_task& task) noexcept { return stack_.call(&T::withdraw, &task) == TENON_OK; }
    void stop() noexcept { stack_.call(&T::stop); }
    [[nodiscard]] tenon_worker_counters counters(int worker) const;

private:
    using T = tenon_scheduler_table;

    tenon_status create(const T& table, const tenon_host* host, void** pool);
    void validate(const Component& top);

    Component& component_;
    int workers_;
    Stack<T, &T::destroy> stack_;
    bool can_withdraw_;
};

}  // namespace tenon::framework
