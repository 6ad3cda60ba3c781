#include "base/api/mpi_backend.hpp"

#include "base/api/team_hold.hpp"
#include "base/bootstrap/allgather_bootstrap.hpp"
#include "base/runtime/startup.hpp"
#include "base/team/guest_calls.hpp"
#include "base/team/rooted_unequal_call.hpp"
#include "base/topology/limits.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

namespace tenon::detail {
namespace {

using Taker = GuestTeam::Choice::Taker;

GuestTeam::Choice choice_on(const framework::Plan& plan, const framework::SizeRule& route, std::uint8_t side) {
    if (route.instance == framework::SizeRule::nowhere) return {Taker::nobody, side, nullptr};
    if (!route.delegates) return {Taker::tenon, side, nullptr};
    const Taker unruled = route.is_listed ? Taker::mpi_by_list : Taker::mpi_by_priority;
    return {route.rule != nullptr ? Taker::mpi_by_rule : unruled, side,
            plan.instances[static_cast<std::size_t>(route.instance)].component->meter()};
}

[[gnu::noinline]] void change_block(base::TeamState& team) {
    team.run_control({.name = "an experiment's next block"}, team.coll_state().switcher->change_block());
}

}  // namespace

GuestTeam::GuestTeam(std::shared_ptr<base::TeamHold> hold)
    : hold_(std::move(hold)), team_(&hold_->team()), first_side_(&team_->components()) {
    if (!team_->job_map().nodes_are_mapped) return;
    for (const int rank : team_->job_map().local_ranks) {
        if (team_->group().from_world(rank) >= 0 && team_->memory().mapped(rank) == nullptr)
            throw OutOfMemory(fmt::format("cannot map the memory of rank {}", rank));
    }
}

int GuestTeam::rank() const noexcept { return team_->rank(); }

int GuestTeam::size() const noexcept { return team_->size(); }

GuestTeam::Choice GuestTeam::choose(framework::Operation operation, std::size_t size, bool synchronises) {
    base::SideSwitcher* const switcher = team_->coll_state().switcher.get();
    if (switcher != nullptr && synchronises && switcher->is_due()) [[unlikely]]
        change_block(*team_);
    const base::TeamComponents& components = team_->components();
    const framework::Plan& plan =
        operation == framework::barrier_operation ? components.plan().barrier : components.plan().coll;
    return choice_on(plan, plan.route(operation, size), &components == first_side_ ? 0 : 1);
}

GuestTeam::Choice GuestTeam::choose_for_unequal(framework::Operation operation) const noexcept {
    const framework::Plan& plan = team_->components().plan().coll;
    const framework::SizeRule& route = plan.route(operation, std::numeric_limits<std::size_t>::max());
    const bool is_asked_for = route.rule != nullptr || route.is_listed || !plan.may_delegate;
    return {is_asked_for ? choice_on(plan, route, 0).taker : Taker::mpi_by_priority, 0, nullptr};
}

[[gnu::flatten]] void GuestTeam::barrier() {
    base::GuestBarrier call(*team_);
    team_->coll_queue().run(call, base::Activity::barrier);
}

bool GuestTeam::is_in_experiment() const noexcept { return team_->coll_state().switcher != nullptr; }

void GuestTeam::set_reduction(const base::Call& call, tenon_coll_call& for_component, const Reducer& reducer) {
    // The built-in operations have no state, so any address will do for their function objects.
    for_component.reducer = team_;
    for_component.combine = reducer.combine;
    for_component.element_kind = call.element.kind;
    for_component.reduction =
        static_cast<std::uint32_t>(reducer.reduction < Reduction::logical_and ? reducer.reduction : Reduction::own);
    if (for_component.size < base::smallest_vectorised) return;
    const base::VectorLoop vector_loop =
        base::vector_loop_for(team_->job_map().instruction_set, call.reduction, call.element);
    if (vector_loop == nullptr) return;
    for_component.reducer = reinterpret_cast<void*>(vector_loop);
    for_component.combine = [](void* loop, void* result, const void* left, const void* right,
                               std::size_t size) -> tenon_status {
        reinterpret_cast<base::VectorLoop>(loop)(result, left, right, size);
        return TENON_OK;
    };
}

[[gnu::flatten]] void GuestTeam::run(const base::Call& call, tenon_coll_call& for_component) {
    base::GuestCall work(*team_, call, for_component);
    team_->coll_queue().run(work, base::Activity::collective);
}

void GuestTeam::run_guarded(const base::Call& call, tenon_coll_call& for_component, bool& has_begun) {
    base::GuardedGuestCall work(*team_, call, for_component, has_begun);
    team_->coll_queue().run(work, base::Activity::collective);
}

void GuestTeam::run(const UnequalRequest& request) {
    base::RootedUnequalCall work(*team_, request, hold_->job().configuration().catalog().runtime_meter());
    team_->coll_queue().run(work, base::Activity::collective);
}

bool GuestTeam::is_true_anywhere(const base::Call& call, bool own) {
    std::array<std::uint64_t, 1> count = {own ? 1U : 0U};
    team_->allreduce_sum_in_place(count, call);
    return count[0] != 0;
}

void GuestTeam::require_memory(std::size_t size) const {
    const base::MemoryRoom room = base::memory_room();
    if (size > room.bytes / team_->job_map().local_ranks.size())
        throw OutOfMemory(fmt::format("{} leaves no room for {} bytes of scratch memory", room.limited_by, size));
}

void GuestTeam::refuse(const char* call, const std::exception_ptr& error) { team_->refuse(call, error); }

GuestRuntime::GuestRuntime(const Gathering& gathering, base::HostMpi& host)
    : job_(base::Startup::run({}, &gathering, &host)) {}

void GuestRuntime::shut_down() noexcept { job_->shut_down(); }

std::uint64_t GuestRuntime::team_calls() const {
    return static_cast<std::uint64_t>(job_->parameters()["mpi_team_calls"].integer);
}

bool GuestRuntime::is_metered() const { return job_->is_metered(); }

framework::RecorderPool* GuestRuntime::recorders() const { return job_->recorders(); }

bool GuestRuntime::spans_nodes(std::span<const int> world_ranks) const {
    const base::JobMap& map = job_->job_map();
    return std::ranges::any_of(world_ranks, [&](int rank) { return map.node_of(rank) != map.node_of(map.rank); });
}

GuestTeam GuestRuntime::world() const { return GuestTeam(std::make_shared<base::TeamHold>(job_, job_->world())); }

GuestTeam GuestRuntime::form_team(std::vector<int> world_ranks, const Gathering& gathering) const {
    const std::uint64_t id = base::gather_values(gathering, job_->team_dispatcher().draw_id()).front();
    const auto hold = std::make_shared<base::TeamHold>(job_, job_->world()->open_sibling(std::move(world_ranks), id));
    base::gather_values(gathering, id);  // every member opens the team before any sends on it
    try {
        hold->team().choose_components();
    } catch (const std::bad_alloc&) {
        job_->engine().raise(base::NodeControlBlock::Cause::unwound);  // the other ranks are waiting for this one
        throw;
    }
    return GuestTeam(hold);
}

void GuestRuntime::poll() const {
    if (job_->engine().has_failure()) job_->engine().check_for_failure_in(base::Activity::collective);
    job_->engine().poll_messages();
}

bool GuestRuntime::is_background_thread() noexcept { return base::this_thread.is_background; }

}  // namespace tenon::detail
