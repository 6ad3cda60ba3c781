#include "framework/scheduler/scheduler.hpp"

#include "framework/validation/scheduler_validator.hpp"

#include <algorithm>
#include <functional>

namespace tenon::framework {

const Framework& scheduler_framework() {
    using T = tenon_scheduler_table;
    static const Framework& framework = *new Framework{
        .name = "scheduler",
        .help = "How tasks reach threads: components to prefer (a,b) or to exclude (^a,b).",
        .uniform = false,
        .header = TENON_SCHEDULER_HEADER,
        .entries = {
            TENON_REQUIRED(T, query),
            TENON_REQUIRED(T, create),
            TENON_REQUIRED(T, destroy),
            TENON_REQUIRED(T, submit),
            TENON_REQUIRED(T, run_one).may_return({TENON_RETRY}),
            TENON_REQUIRED(T, test_idle).may_return({TENON_PENDING}),
            TENON_OPTIONAL(T, withdraw, [](void*, tenon_task*) -> tenon_status { return TENON_DECLINED; })
                .may_return({TENON_DECLINED}),
            TENON_OPTIONAL(T, stop, [](void*) {}),
            TENON_OPTIONAL(T, counters, [](void*, std::int32_t, tenon_worker_counters*) {}),
        }};
    return framework;
}

Scheduler::Scheduler(Component& component, int workers)
    : component_(component),
      workers_(workers),
      stack_(component, std::bind_front(&Scheduler::create, this)),
      can_withdraw_(component.table().has("withdraw")) {
    validate(component);
}

void Scheduler::wrap(Component& wrapper) {
    stack_.wrap(wrapper, std::bind_front(&Scheduler::create, this));
    validate(wrapper);
}

tenon_status Scheduler::create(const T& table, const tenon_host* host, void** pool) {
    std::int32_t workers = workers_;
    const tenon_status status = table.create(host, &workers, pool);
    if (status == TENON_OK) workers_ = std::clamp(workers, 1, workers_);
    return status;
}

void Scheduler::validate(const Component& top) {
    if (top.host().validates()) stack_.validate<SchedulerValidator>(top);
}

tenon_worker_counters Scheduler::counters(int worker) const {
    tenon_worker_counters counts{};
    counts.struct_size = sizeof counts;
    stack_.call(&T::counters, worker, &counts);
    return counts;
}

}  // namespace tenon::framework
