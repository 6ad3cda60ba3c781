#include "framework/coll/coll.hpp"

#include <tenon/error.hpp>
#include <tenon/mca/coll.hpp>

#include <fmt/core.h>

namespace tenon::framework {

const Framework& coll_framework() {
    using T = tenon_coll_table;
    static const Framework& framework = *new Framework{
        .name = "coll",
        .help = "How a collective moves its data: components to prefer (a,b) or to exclude (^a,b).",
        .uniform = true,
        .header = TENON_COLL_HEADER,
        .entries = team_entries<T>({
            TENON_OPTIONAL(T, priority_for,
                           [](const tenon_host*, const tenon_team_shape*, std::uint32_t, std::size_t) { return 0; }),
        }),
        .serves_teams = true};
    return framework;
}

Coll::Coll(const Plan& plan, const TeamBinding& binding) : plan_(plan) {
    if (binding.shape.ranks == 1) return;
    for (const Instance& instance : plan.instances) objects_.push_back(std::make_unique<Object>(instance, binding));
}

Coll::~Coll() = default;

void Coll::cancel() noexcept {
    if (current_ != nullptr) current_->cancel();
}

std::string Coll::describe_at_work() const { return current_ == nullptr ? "" : current_->describe_at_work(); }

bool Coll::run_on_one_rank(const tenon_coll_call& call) {
    const mca::Call view(&call);
    if (call.operation != TENON_COLL_EXCLUSIVE_SCAN) mca::copy(view.output(), view.input().data());
    return true;
}

void Coll::select_component(const tenon_coll_call& call) {
    current_ = nullptr;
    operation_ = barrier_operation;
    const int index = plan_.route(call.operation, call.size).instance;
    if (index == SizeRule::nowhere) {
        throw SettingError(fmt::format("no coll component does {} for {}, with {}", operation_names.at(call.operation),
                                       plan_.selection.subject(), plan_.selection.setting()));
    }
    current_ = objects_[static_cast<std::size_t>(index)].get();
    operation_ = call.operation;
    size_ = call.size;
}

}  // namespace tenon::framework
