#include "framework/scheduler/scheduler.hpp"

#include "framework/selection.hpp"

namespace tenon::framework {

const Framework& scheduler_framework() {
    using T = tenon_scheduler_table;
    static const Framework framework{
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
        }};
    return framework;
}

Scheduler::Scheduler(Component& component, int workers)
    : component_(component), table_(component.table().as<tenon_scheduler_table>()) {
    accept_or_decline(table_.create(component.host().table(), workers, &instance_));
}

}  // namespace tenon::framework
