#pragma once

#include "base/coll/call.hpp"

#include <tenon/detail/future_state.hpp>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <string>

namespace tenon::base {

/// One collective call of a team on this rank, as a state machine. The team's CollQueue calls these functions, under
/// the team's lock.
class Collective {
public:
    Collective(const Collective&) = delete;
    Collective& operator=(const Collective&) = delete;
    virtual ~Collective() = default;

    /// These three return true when the call is complete. `wait` is called once, after `start` of a blocking call, and
    /// may spin for some microseconds.
    virtual bool start(const CallId& call_id) = 0;
    virtual bool test() = 0;
    virtual bool wait() { return false; }

    /// Called after `start` if the call has failed, and will not be tested again.
    virtual void cancel() noexcept {}

    /// Any barrier matches any other, so several threads may be blocked in barriers of one team at once.
    [[nodiscard]] virtual bool is_barrier() const { return false; }

    /// Whether the call uses a reduction function of the program. Tenon's own threads never advance such a call.
    [[nodiscard]] virtual bool runs_program_code() const { return false; }

    /// These three describe a running call in a stall report. `components` is empty while none is at work.
    [[nodiscard]] virtual std::string name() const { return call_.describe(); }
    [[nodiscard]] virtual unsigned round() const { return 0; }
    [[nodiscard]] virtual std::string components() const { return {}; }

protected:
    /// `call` must outlive this object.
    explicit Collective(const Call& call) : call_(call) {}

    [[nodiscard]] bool is_blocking() const { return future_ == nullptr; }

    /// Keeps only the first error, so that the program's own exception is not replaced by a component's report of it.
    void fail_with(const std::exception_ptr& error) noexcept {
        if (!error_) error_ = error;
    }

private:
    friend class CollQueue;
    /// A call is `sending` when it is complete on this rank, but the transport has not yet taken all its packets.
    enum class Phase : std::uint8_t { queued, running, sending, stopped };

    const Call& call_;
    Phase phase_ = Phase::queued;
    // A release store sets it. A blocking caller may then read `error_`, and destroy the call.
    std::atomic<bool> has_ended_ = false;
    std::uint64_t number_ = 0;
    detail::FutureState* future_ = nullptr;  // null for a blocking caller
    std::int64_t made_at_ = 0;               // when an asynchronous call was made, for the trace
    std::exception_ptr error_;
    // Only the caller of CollQueue::run_for uses these two.
    std::chrono::nanoseconds patience_{};
    bool is_overdue_ = false;
};

}  // namespace tenon::base
