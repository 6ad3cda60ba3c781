#include "backend/group.hpp"

#include "backend/future_watchers.hpp"

#include <c10/util/Exception.h>

namespace tenon::python {
namespace {

std::exception_ptr backend_error(const std::string& message) {
    try {
        C10_THROW_ERROR(DistBackendError, "tenon: " + message);
    } catch (const c10::Error&) {
        return std::current_exception();
    }
}

}  // namespace

std::exception_ptr current_error_for_torch() {
    try {
        throw;
    } catch (const Error& error) {
        return backend_error(error.what());
    } catch (const TimedOut&) {
        return backend_error("Timed out while the group was recovering from a failed call");
    } catch (...) {
        return std::current_exception();
    }
}

Group::Group(TeamHandle handle, std::chrono::milliseconds its_timeout)
    : session(std::move(handle.session)),
      team(std::move(handle.team)),
      timeout(its_timeout),
      watchers_(std::make_unique<FutureWatchers>()) {
    ++session->groups;
}

Group::~Group() = default;

void Group::track(const OperationPointer& operation) {
    const std::scoped_lock lock(mutex_);
    operation->is_collective ? collectives_.push_back(operation) : messages_.push_back(operation);
    has_tracked_ = true;
}

// Sends and receives complete in any order. Looking at them only when their number has doubled keeps a program with
// thousands of them from taking quadratic time.
void Group::settle_finished(bool is_thorough) {
    if (!has_tracked_.load(std::memory_order_relaxed)) return;
    std::vector<OperationPointer> ended;
    const auto is_settled = [](const OperationPointer& one) { return one->is_settled.load(); };
    const auto has_ended = [](const OperationPointer& one) { return one->is_settled || one->is_done(); };
    std::unique_lock lock(mutex_);
    ended.assign(collectives_.begin(), std::ranges::find_if_not(collectives_, has_ended));
    if (std::ranges::any_of(ended, [](const auto& one) { return one->is_done(); })) progressed_at_ = Clock::now();
    const bool sees_messages = is_thorough || messages_.size() > 2 * messages_left_;
    if (sees_messages) std::ranges::copy_if(messages_, std::back_inserter(ended), has_ended);
    lock.unlock();

    // They stay listed meanwhile, so that another thread which finds them waits until their outputs are final.
    for (const OperationPointer& operation : ended) settle(operation);

    const auto take = [&](OperationPointer& operation) { ended.push_back(std::move(operation)); };
    lock.lock();
    for (; !collectives_.empty() && is_settled(collectives_.front()); collectives_.pop_front())
        take(collectives_.front());
    if (sees_messages) {
        const auto rest = std::ranges::partition(messages_, std::not_fn(is_settled));
        std::ranges::for_each(rest, take);
        messages_.erase(rest.begin(), rest.end());
        messages_left_ = messages_.size();
    }
    has_tracked_ = !collectives_.empty() || !messages_.empty();
}

void Group::settle(const OperationPointer& operation, std::exception_ptr error) {
    if (operation->is_settled) return;
    std::vector<c10::Storage> storages;
    std::vector<std::function<void()>> after;
    const std::scoped_lock lock(operation->mutex);
    if (operation->is_settled) return;
    after.swap(operation->after);
    if (operation->is_done() && (!error || !operation->calls.empty())) {
        const std::exception_ptr given = std::exchange(error, nullptr);
        for (PendingCall& call : operation->calls) {
            try {
                if (const std::optional<Status> status = call.take()) operation->source = status->source;
            } catch (const std::exception&) {
                if (!error) error = given ? given : current_error_for_torch();
            }
        }
    }
    if (!error && !after.empty()) {
        try {
            const PlainTensorOps plain;
            for (const auto& step : after) step();
        } catch (const std::exception&) {
            error = std::current_exception();
        }
    }
    if (!error || session->may_free(*operation)) {
        storages.swap(operation->storages);
    } else {
        session->keep(operation);
    }
    operation->error = error;
    operation->is_settled = true;
    if (error) Binding::wake(team);
}

bool Group::is_overdue(const TensorOperation& operation) {
    settle_finished(false);
    return operation.is_collective && !operation.is_done() &&
           Clock::now() - std::max(operation.began_at, progressed_at_.load()) >= operation.timeout;
}

void Group::wait(const OperationPointer& operation, std::chrono::milliseconds limit) {
    const auto has_ended = [&] { return operation->is_settled || operation->is_done(); };
    try {
        if (!has_ended()) {
            CallScope scope(*session);
            if (limit.count() <= 0) Binding::note_wait(operation->calls.front());
            const std::chrono::milliseconds longest = limit.count() > 0 ? limit : operation->timeout;
            const bool counts_own_time = limit.count() > 0 || !operation->is_collective;
            scope.limit(
                [&](Clock::duration waited) { return counts_own_time ? waited >= longest : is_overdue(*operation); });
            scope.run([&] {
                Binding::wait(team, detail::FunctionRef<bool()>(has_ended),
                              operation->is_collective ? "a collective" : "a send or receive");
            });
        }
    } catch (const SignalRaised&) {
        give_up(operation);
        throw;
    } catch (const TimedOut&) {
        if (limit.count() <= 0) return time_out(operation);
        const std::exception_ptr error = timeout_error(*operation, limit);
        operation->is_given_up = true;
        if (!has_ended()) std::rethrow_exception(error);
    } catch (const Error&) {
        return settle(operation, current_error_for_torch());
    }
    if (operation->is_collective) settle_finished(operation->is_barrier);
    settle(operation);
}

// A receive that stayed posted would take the message of a later one.
void Group::give_up(const OperationPointer& operation) {
    operation->is_given_up = true;
    if (!operation->is_collective && !operation->is_done()) Binding::cancel(team, operation->calls.front());
}

void Group::time_out(const OperationPointer& operation) {
    const std::exception_ptr error = timeout_error(*operation, operation->timeout);
    give_up(operation);
    settle(operation, error);
    settle_finished(true);
}

std::exception_ptr Group::timeout_error(const TensorOperation& operation, std::chrono::milliseconds limit) const {
    const std::string lead = "Timed out after " + std::to_string(limit.count()) + " ms";
    try {
        const CallScope scope(*session);
        return backend_error(lead + ": " + Binding::describe_stall(team, operation.is_collective, limit));
    } catch (const Error&) {
        return backend_error(lead);
    }
}

void Group::shut_down(Manner manner) {
    if (session->is_forked() || is_shut_down_.exchange(true)) return;
    std::vector<OperationPointer> unsettled;
    {
        const std::scoped_lock turn(submitting);
        const std::scoped_lock lock(mutex_);
        unsettled.assign(collectives_.begin(), collectives_.end());
        unsettled.insert(unsettled.end(), messages_.begin(), messages_.end());
    }
    std::exception_ptr signal;
    bool waits = manner == Manner::orderly;
    for (const OperationPointer& operation : unsettled) {
        if (operation->is_collective && operation->is_given_up && !operation->is_done()) waits = false;
        try {
            if (waits && operation->is_collective) wait(operation, {});
        } catch (const SignalRaised&) {
            signal = std::current_exception();
        }
        waits = waits && !signal && (operation->is_done() || !operation->is_collective);
        if (manner != Manner::for_exit || !operation->is_collective) give_up(operation);
        settle(operation, backend_error("the process group has been destroyed"));
    }
    settle_finished(true);
    watchers_->stop(manner != Manner::aborting && !signal);
    if (--session->groups == 0 && !session->is_pinned) {
        const int own_uses = CallScope::uses_of(*session);
        CallScope scope;
        scope.run([&] { session->close(Session::Ending::at_own_pace, own_uses); });
    }
    if (signal) std::rethrow_exception(signal);
}

}  // namespace tenon::python
