// The package's two extension modules both compile this header.
#pragma once

#include <Python.h>

#include "session.hpp"

#include <unistd.h>

#include <exception>
#include <functional>

namespace tenon::python {

/// A signal handler has raised an exception, which is now this thread's error in Python.
struct SignalRaised : std::exception {};

struct TimedOut : std::exception {};

inline bool is_main_thread() noexcept { return ::gettid() == ::getpid(); }

/// One use of a Session by the calling thread. Its long waits run Python's signal handlers, and end if one of those
/// raises, if the Session is closed, or at a limit.
class CallScope final : public detail::WaitMonitor {
public:
    /// Throws UsageError if the Session is closed, or belongs to this process's parent.
    explicit CallScope(Session& session) : session_(&session) { session.enter(); }

    /// For the start-up and the shutdown, which only a signal ends.
    CallScope() = default;

    CallScope(const CallScope&) = delete;
    CallScope& operator=(const CallScope&) = delete;
    ~CallScope() {
        if (session_ != nullptr) session_->exit();
    }

    /// How many scopes of the calling thread use that Session.
    static int uses_of(const Session& session) {
        int uses = 0;
        for (WaitMonitor* monitor = innermost(); monitor != nullptr; monitor = monitor->outer())
            uses += static_cast<CallScope*>(monitor)->session_ == &session ? 1 : 0;
        return uses;
    }

    /// `is_overdue` is given the time for which the scope has waited.
    void limit(std::function<bool(Clock::duration)> is_overdue) { is_overdue_ = std::move(is_overdue); }

    /// Calls `function`. If a wait in it has been ended, throws SignalRaised, Closed or TimedOut, whatever the function
    /// has made of that.
    template <class Function>
    void run(Function function) {
        try {
            function();
        } catch (const std::exception&) {
            if (reason_ == Reason::none) throw;
        }
        if (reason_ == Reason::signal) throw SignalRaised();
        if (reason_ == Reason::limit) throw TimedOut();
        if (reason_ == Reason::closed) session_->throw_closed();
    }

    bool should_stop() noexcept override {
        if (reason_ != Reason::none || is_checking_) return reason_ != Reason::none;
        const Clock::time_point now = Clock::now();
        if (began_ == Clock::time_point()) began_ = checked_ = now;
        if (now - checked_ < time_between_checks) return false;
        is_checking_ = true;
        reason_ = find_reason(now - began_);
        is_checking_ = false;
        checked_ = Clock::now();
        return reason_ != Reason::none;
    }

private:
    enum class Reason : std::uint8_t { none, signal, closed, limit };

    // Taking the GIL may take 5 ms, if another thread runs Python code.
    static constexpr std::chrono::milliseconds time_between_checks{10};

    static bool has_handler_raised() noexcept {
        if (!is_main_thread()) return false;
        const PyGILState_STATE state = PyGILState_Ensure();
        const bool has_raised = PyErr_CheckSignals() != 0;
        PyGILState_Release(state);
        return has_raised;
    }

    Reason find_reason(Clock::duration waited) {
        if (has_handler_raised()) return Reason::signal;
        if (session_ != nullptr && session_->is_closed()) return Reason::closed;
        return is_overdue_ && is_overdue_(waited) ? Reason::limit : Reason::none;
    }

    Session* session_ = nullptr;
    Reason reason_ = Reason::none;
    bool is_checking_ = false;
    Clock::time_point began_;
    Clock::time_point checked_;
    std::function<bool(Clock::duration)> is_overdue_;
};

}  // namespace tenon::python
