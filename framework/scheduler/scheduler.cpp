#include "framework/scheduler/scheduler.hpp"

#include "framework/selection.hpp"

#include <algorithm>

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
            TENON_REQUIRED(T, run_one),
            TENON_REQUIRED(T, test_idle),
            TENON_OPTIONAL(T, withdraw, [](void*, tenon_task*) -> tenon_status { return TENON_DECLINED; }),
            TENON_OPTIONAL(T, stop, [](void*) {}),
            TENON_OPTIONAL(T, counters, [](void*, std::int32_t, tenon_worker_counters*) {}),
        }};
    return framework;
}

Scheduler::Scheduler(Component& component, int workers)
    : component_(component),
      table_(component.table().as<tenon_scheduler_table>()),
      workers_(workers),
      can_withdraw_(component.table().has("withdraw")) {
    accept_or_decline(table_.create(component.host().table(), &workers_, &instance_));
    workers_ = std::clamp(workers_, 1, workers);
}

tenon_worker_counters Scheduler::counters(int worker) const {
    tenon_worker_counters counts{};
    counts.struct_size = sizeof counts;
    table_.counters(instance_, worker, &counts);
    return counts;
}

}  // namespace tenon::framework
