#include "call.hpp"

#include <nanobind/stl/optional.h>

namespace tenon::python {

void limit_wait(CallScope& scope, std::optional<double> seconds) {
    if (!seconds) return;
    if (!(*seconds >= 0)) throw UsageError("a timeout is a number of seconds, and cannot be negative");
    scope.limit([limit = std::chrono::duration<double>(*seconds)](Clock::duration waited) { return waited >= limit; });
}

// The Session may free an operation on one of PyTorch's threads.
BufferedOperation::~BufferedOperation() {
    const nb::gil_scoped_acquire held;
    input.release();
    output.release();
}

Call::~Call() {
    if (operation_ && !is_collected_ && !team_.session->may_free(*operation_)) team_.session->keep(operation_);
}

bool Call::poll() {
    if (operation_->is_done()) return true;
    bool is_done = false;
    run_released(*team_.session, [&] { is_done = operation_->calls.front().poll(); });
    return is_done;
}

std::optional<Status> Call::wait(std::optional<double> seconds) {
    if (!operation_->is_done()) await(seconds);
    if (!is_collected_) collect();
    if (error_) std::rethrow_exception(error_);
    return status_;
}

void Call::await(std::optional<double> seconds) {
    CallScope scope(*team_.session);
    limit_wait(scope, seconds);
    if (!seconds) note_wait();
    const auto is_done = [this] { return operation_->is_done(); };
    try {
        run_released(scope, [&] {
            Binding::wait(team_.team, detail::FunctionRef<bool()>(is_done),
                          operation_->is_collective ? "a collective" : "a send or receive");
        });
    } catch (const TimedOut&) {
        note_giving_up();
        const auto limit = std::chrono::duration<double>(seconds.value_or(0));
        const nb::gil_scoped_release released;
        const std::string report = Binding::describe_stall(team_.team, operation_->is_collective,
                                                           std::chrono::round<std::chrono::milliseconds>(limit));
        if (!is_done()) throw Timeout("timed out: " + report);
    } catch (const PeerFailed&) {
        if (!is_done()) throw;  // otherwise the call has its own error, which says what it was
    } catch (const std::exception&) {
        note_giving_up();
        throw;
    }
}

void Call::collect() {
    is_collected_ = true;
    try {
        status_ = operation_->calls.front().take();
    } catch (const std::exception&) {
        if (!error_) error_ = std::current_exception();
    }
    if (error_ && !team_.session->may_free(*operation_)) return team_.session->keep(operation_);
    operation_->input.release();
    operation_->output.release();
}

bool Call::cancel() {
    if (operation_->is_done() || team_.session->is_closed()) return false;
    const CallScope scope(*team_.session);
    return Binding::cancel(team_.team, operation_->calls.front());
}

void Call::give_up() {
    if (!cancel()) note_giving_up();
}

void Call::note_giving_up() {
    operation_->is_given_up = true;
    team_.session->keep(operation_);
}

void bind_call(nb::module_& module) {
    nb::class_<Status>(module, "Status")
        .def_ro("source", &Status::source)
        .def_ro("tag", &Status::tag)
        .def_ro("count", &Status::count);
    nb::class_<Call>(module, "Call")
        .def("poll", &Call::poll)
        .def("wait", &Call::wait, nb::arg("seconds").none())
        .def("note_wait", &Call::note_wait)
        .def("cancel", &Call::cancel)
        .def("give_up", &Call::give_up);
}

}  // namespace tenon::python
