// The methods of Collectives. Before a blocking call returns, it rethrows any exception that a handler has thrown.
#include <tenon/collectives.hpp>

#include "base/api/collective_calls.hpp"
#include "base/team/barrier_call.hpp"
#include "base/team/data_call.hpp"
#include "base/team/pacer.hpp"
#include "base/team/rooted_unequal_call.hpp"
#include "base/team/small_allreduce.hpp"

#include <tenon/error.hpp>

namespace tenon {
namespace {

using base::launch;

// Builds a blocking collective. If this rank's arguments are invalid, the call fails on all ranks.
template <class Work, class... Arguments>
Work checked(base::TeamState& team, const char* name, const Arguments&... arguments) {
    std::exception_ptr error;
    try {
        return {team, arguments...};
    } catch (const UsageError&) {
        error = std::current_exception();
    }
    team.refuse(name, error);
}

template <class Make>
void run_blocking(base::TeamState& team, const char* name, base::Activity activity, Make make) {
    team.engine().require_may_block(name);
    team.prepare_for(name);
    auto call = make();
    team.coll_queue().run(call, activity);
    team.engine().rethrow_deferred();
}

[[gnu::noinline, gnu::flatten]] void run_data_call(base::TeamState& team, const detail::Request& request) {
    const char* const name = framework::operation_names[request.operation];
    run_blocking(team, name, base::Activity::collective, [&] { return checked<base::DataCall>(team, name, request); });
}

}  // namespace

Collectives::Collectives(std::shared_ptr<base::TeamHold> hold) noexcept
    : hold_(std::move(hold)), state_(&hold_->team()), rank_(state_->rank()), size_(state_->size()) {}

base::TeamState& Collectives::state() const {
    if (!hold_) [[unlikely]]
        base::throw_empty_team();
    return *state_;
}

const std::shared_ptr<base::TeamHold>& Collectives::hold() const {
    if (!hold_) base::throw_empty_team();
    return hold_;
}

[[gnu::flatten]] void Collectives::barrier() const {
    base::TeamState& team = state();
    run_blocking(team, "barrier", base::Activity::barrier, [&] { return base::BarrierCall(team); });
}

Future<void> Collectives::barrier_async() const {
    auto* result = new detail::ResultState<void>;
    Future<void> future{detail::StatePointer<void>(result)};
    launch<base::BarrierCall>(hold_.get(), "barrier", *result);
    return future;
}

[[gnu::flatten]] void Collectives::run(const Request& request) const {
    base::TeamState& team = state();
    if (!base::SmallAllreduce::suits(team, request)) return run_data_call(team, request);
    run_blocking(team, "allreduce", base::Activity::collective, [&] { return base::SmallAllreduce(team, request); });
}

void Collectives::run(const UnequalRequest& request) const {
    base::TeamState& team = state();
    const char* const name = base::name_of(request);
    if (framework::has_root(request.buffers.operation)) {
        run_blocking(team, name, base::Activity::collective, [&] {
            return checked<base::RootedUnequalCall>(team, name, request,
                                                    hold_->job().configuration().catalog().runtime_meter());
        });
    } else {
        run_blocking(team, name, base::Activity::collective,
                     [&] { return checked<base::DataCall>(team, name, request); });
    }
}

void Collectives::start(const Request& request, detail::FutureState& result) const {
    launch<base::DataCall>(hold_.get(), framework::operation_names[request.operation], result, request);
}

void Collectives::submit(const Request& request, const Named& named, detail::FutureState& result) const {
    detail::StateReference reference(&result);
    state().pacer().submit(request, named, std::move(reference));
}

Future<void> Collectives::start(const Request& request) const {
    auto* result = new detail::ResultState<void>;
    Future<void> future{detail::StatePointer<void>(result)};
    start(request, *result);
    return future;
}

Future<void> Collectives::start(const UnequalRequest& request) const {
    framework::Meter* const meter = hold()->job().configuration().catalog().runtime_meter();
    auto* result = new detail::ResultState<void>;
    Future<void> future{detail::StatePointer<void>(result)};
    if (framework::has_root(request.buffers.operation)) {
        launch<base::RootedUnequalCall>(hold_.get(), base::name_of(request), *result, request, meter);
    } else {
        launch<base::DataCall>(hold_.get(), base::name_of(request), *result, request);
    }
    return future;
}

}  // namespace tenon
