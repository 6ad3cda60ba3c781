#include "framework/barrier/barrier.hpp"

namespace tenon::framework {

const Framework& barrier_framework() {
    using T = tenon_barrier_table;
    static const Framework& framework =
        *new Framework{.name = "barrier",
                       .help = "How a team meets: components to prefer (a,b) or to exclude (^a,b).",
                       .uniform = true,
                       .header = TENON_BARRIER_HEADER,
                       .entries = team_entries<T>({TENON_OPTIONAL(T, round, [](void*) -> std::uint32_t { return 0; })}),
                       .serves_teams = true};
    return framework;
}

Barrier::Barrier(const Plan& plan, const TeamBinding& binding) : object_(plan.instances.front(), binding) {}

Barrier::~Barrier() = default;

void Barrier::cancel() noexcept { object_.cancel(); }

std::string Barrier::describe_at_work() const { return object_.describe_at_work(); }

}  // namespace tenon::framework
