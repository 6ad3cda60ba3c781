#include "framework/barrier/barrier.hpp"

#include "framework/selection.hpp"

namespace tenon::framework {

const Framework& barrier_framework() {
    using T = tenon_barrier_table;
    static const Framework framework{.name = "barrier",
                                     .help = "How a team meets: components to prefer (a,b) or to exclude (^a,b).",
                                     .uniform = true,
                                     .header = TENON_BARRIER_HEADER,
                                     .entries = {
                                         TENON_REQUIRED(T, query),
                                         TENON_REQUIRED(T, create),
                                         TENON_REQUIRED(T, destroy),
                                         TENON_REQUIRED(T, start),
                                         TENON_REQUIRED(T, test),
                                         TENON_OPTIONAL(T, cancel, [](void*) {}),
                                         TENON_OPTIONAL(T, wait, [](void*) -> tenon_status { return TENON_PENDING; }),
                                     }};
    return framework;
}

tenon_barrier_offer query_barrier(Component& component, const tenon_team_shape& shape) {
    tenon_barrier_offer offer{.size = sizeof offer, .priority = 0, .flags = 0};
    accept_or_decline(component.table().as<tenon_barrier_table>().query(component.host().table(), &shape, &offer));
    return offer;
}

Barrier::Barrier(Component& component, const tenon_team& team)
    : component_(component), table_(component.table().as<tenon_barrier_table>()) {
    accept_or_decline(table_.create(component.host().table(), &team, &instance_));
}

}  // namespace tenon::framework
