#include <tenon/detail/binding.hpp>

#include "base/api/collective_calls.hpp"
#include "base/runtime/deferred_shutdown.hpp"
#include "base/team/barrier_call.hpp"
#include "base/team/data_call.hpp"
#include "base/team/rooted_unequal_call.hpp"
#include "base/team/small_allreduce.hpp"

#include <tenon/detail/wait_monitor.hpp>

#include <utility>

namespace tenon::detail {
namespace {

// `make(team)` returns the call.
template <class Make>
std::optional<PendingCall> begin_call(const base::TeamHold& hold, const char* name, base::Activity activity,
                                      Binding::Duration patience, Make make) {
    std::unique_ptr<base::Collective> work;
    base::TeamState& team = hold.team();
    if (patience.count() != 0) {
        team.engine().require_may_block(name);
        team.prepare_for(name);
        work = make(team);
        if (team.coll_queue().run_for(*work, activity, patience)) return std::nullopt;
    }
    auto* const result = new ResultState<void>;
    PendingCall pending{StatePointer<void>(result)};
    if (work) {
        hold.job().tasks().adopt(*result, FutureState::Kind::collective);
        team.coll_queue().detach(std::move(work), *result);
    } else {
        base::launch_made(&hold, name, *result, make);
    }
    return pending;
}

}  // namespace

WaitMonitor::WaitMonitor() noexcept : outer_(std::exchange(base::this_thread.monitor, this)) {}

WaitMonitor::~WaitMonitor() { base::this_thread.monitor = outer_; }

WaitMonitor* WaitMonitor::innermost() noexcept { return base::this_thread.monitor; }

std::optional<PendingCall> Binding::barrier(const Team& team, Duration patience) {
    return begin_call(*team.hold(), "barrier", base::Activity::barrier, patience,
                      [](base::TeamState& state) { return std::make_unique<base::BarrierCall>(state); });
}

std::optional<PendingCall> Binding::call(const Team& team, const Request& request, Duration patience) {
    const char* const name = framework::operation_names.at(request.operation);
    const auto make = [&](base::TeamState& state) -> std::unique_ptr<base::Collective> {
        if (patience.count() != 0 && base::SmallAllreduce::suits(state, request))
            return std::make_unique<base::SmallAllreduce>(state, request);
        return base::make_or_invalid<base::DataCall>(state, name, request);
    };
    return begin_call(*team.hold(), name, base::Activity::collective, patience, make);
}

std::optional<PendingCall> Binding::call(const Team& team, const UnequalRequest& request, Duration patience) {
    const char* const name = base::name_of(request);
    framework::Meter* const meter = team.hold()->job().configuration().catalog().runtime_meter();
    const auto make = [&](base::TeamState& state) {
        return framework::has_root(request.buffers.operation)
                   ? base::make_or_invalid<base::RootedUnequalCall>(state, name, request, meter)
                   : base::make_or_invalid<base::DataCall>(state, name, request);
    };
    return begin_call(*team.hold(), name, base::Activity::collective, patience, make);
}

PendingCall Binding::refuse(const Team& team, const char* name, const std::string& why) {
    const auto make = [&](base::TeamState& /*state*/) {
        return std::make_unique<base::InvalidCall>(name, std::make_exception_ptr(UsageError(why)));
    };
    return begin_call(*team.hold(), name, base::Activity::collective, {}, make).value();
}

PendingCall Binding::submit(const Team& team, const Request& request, const Named& named) {
    auto* const result = new ResultState<void>;
    PendingCall call{StatePointer<void>(result)};
    team.submit(request, named, *result);
    return call;
}

PendingCall Binding::send(const Team& team, const MessageBuffer& message) { return pending(team.start_send(message)); }

PendingCall Binding::receive(const Team& team, const MessageBuffer& message) {
    return pending(team.start_receive(message));
}

bool Binding::cancel(const Team& team, const PendingCall& call) {
    auto* const request = dynamic_cast<base::TagRequest*>(call.receive_.get());
    return request != nullptr && team.state().two_sided().receiver().cancel(*request);
}

void Binding::note_wait(const PendingCall& call) noexcept {
    if (auto* const request = dynamic_cast<base::TagRequest*>(call.receive_.get())) request->is_waited_for = true;
}

void Binding::wait(const Team& team, FunctionRef<bool()> is_done, const char* awaited) {
    base::Engine& engine = team.state().engine();
    engine.require_may_block("a wait");
    engine.wait({.activity = base::Activity::future, .may_be_left = true, .awaited = awaited}, is_done);
}

void Binding::wake(const Team& team) noexcept { team.state_->engine().wake(); }

std::string Binding::describe_stall(const Team& team, bool is_collective, Duration waited) {
    return team.hold()->job().stall_detector().describe_overdue(
        is_collective ? std::optional(team.state().id()) : std::nullopt, waited);
}

Region Binding::allocate(const Team& team, std::size_t count, ElementType element) {
    return team.allocate_region(count, element, alignof(std::max_align_t));
}

bool Binding::has_failed(const Team& team) noexcept { return team.state_->engine().has_failure(); }

bool Binding::has_halted(const Team& team) noexcept { return team.state_->engine().has_thrown_failure(); }

bool Binding::has_node_left(const Team& team) { return team.hold()->job().control_block().have_all_gone(); }

void Binding::fail(const Team& team, std::string_view why) noexcept {
    team.hold_->job().while_running([&] { team.state_->engine().give_up(why); });
}

void Binding::leave(Runtime& runtime) noexcept { runtime.job_->shut_down(base::Job::Departure::at_own_pace); }

void Binding::finish_leaving(int status) { base::await_deferred_shutdowns(status); }

}  // namespace tenon::detail
