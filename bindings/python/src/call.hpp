#pragma once

#include "buffer.hpp"
#include "call_scope.hpp"

#include <exception>
#include <memory>
#include <optional>

namespace tenon::python {

/// A wait has reached the caller's own limit. The call goes on.
class Timeout : public Error {
public:
    using Error::Error;
};

/// Runs `function` without the GIL. The scope lasts until the thread has the GIL again, so that Python does not begin
/// to finalise in between.
template <class Function>
void run_released(CallScope& scope, Function function) {
    const nb::gil_scoped_release released;
    scope.run(function);
}

template <class Function>
void run_released(Session& session, Function function) {
    CallScope scope(session);
    run_released(scope, function);
}

/// Sets a limit in seconds, unless there is none.
void limit_wait(CallScope& scope, std::optional<double> seconds);

struct BufferedOperation final : Operation {
    BufferedOperation() = default;
    BufferedOperation(const BufferedOperation&) = delete;
    BufferedOperation& operator=(const BufferedOperation&) = delete;
    ~BufferedOperation() override;

    Buffer input;
    Buffer output;
};

/// An operation that has been started. It is the native half of tenon.Future, and the GIL guards it.
class Call {
public:
    Call(TeamHandle team, std::shared_ptr<BufferedOperation> operation)
        : team_(std::move(team)), operation_(std::move(operation)) {}
    Call(Call&&) = default;
    Call& operator=(Call&&) = delete;
    ~Call();

    /// Advances the call, and returns whether it has ended.
    bool poll();

    /// Returns the status of a receive, or throws the call's error. After a Timeout or a signal it may be called again.
    std::optional<Status> wait(std::optional<double> seconds);

    /// See Binding::note_wait.
    void note_wait() const { Binding::note_wait(operation_->calls.front()); }

    /// For a call that stands in for one with invalid arguments: it ends with this error, and not with Tenon's.
    void fail_with(std::exception_ptr error) { error_ = std::move(error); }

    /// See Binding::cancel.
    bool cancel();

    /// Says that the program has stopped waiting, and cancels a receive.
    void give_up();

private:
    void await(std::optional<double> seconds);
    void collect();
    void note_giving_up();

    TeamHandle team_;
    std::shared_ptr<BufferedOperation> operation_;
    bool is_collected_ = false;
    std::optional<Status> status_;
    std::exception_ptr error_;
};

void bind_call(nb::module_& module);
void bind_team(nb::module_& module);
void bind_symmetric(nb::module_& module);

}  // namespace tenon::python
