#include "framework/barrier/barrier.hpp"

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

Barrier::Barrier(const Plan& plan, const Seat& seat) : object_(plan.posts.front(), seat) {}

Barrier::~Barrier() = default;

void Barrier::cancel() noexcept { object_.cancel(); }

}  // namespace tenon::framework
