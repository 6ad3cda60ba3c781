#pragma once

#include "base/coll/call.hpp"

#include <tenon/detail/future_state.hpp>

#include <atomic>
#include <cstdint>
#include <exception>

namespace tenon::base {

/// One call of a team on this rank, as a state machine. An CollQueue drives it, under the team's lock.
class Collective {
public:
    Collective(const Collective&) = delete;
    Collective& operator=(const Collective&) = delete;
    virtual ~Collective() = default;

    /// These return true when it is complete. `wait` may spin for some microseconds.
    virtual bool start(const CallId& call_id) = 0;
    virtual bool test() = 0;
    virtual bool wait() { return false; }

    /// After `start`, if it will not be tested again.
    virtual void cancel() noexcept {}

    /// Any barrier matches any other, so their order does not matter.
    [[nodiscard]] virtual bool is_barrier() const { return false; }
    [[nodiscard]] virtual bool runs_program_code() const { return false; }

    /// For a stall report, while it runs.
    [[nodiscard]] virtual std::string name() const { return call_.describe(); }
    [[nodiscard]] virtual unsigned round() const { return 0; }

protected:
    /// `call` must outlive it.
    explicit Collective(const Call& call) : call_(call) {}

    [[nodiscard]] bool is_blocking() const { return future_ == nullptr; }

    /// The first stands, so that the program's own exception is not lost behind a component's report of it.
    void fail_with(const std::exception_ptr& error) noexcept {
        if (!error_) error_ = error;
    }

private:
    friend class CollQueue;
    /// A call that is `sending` is complete here, but has packets that the transport has not yet taken.
    enum class Phase : std::uint8_t { queued, running, sending, stopped };

    const Call& call_;
    Phase phase_ = Phase::queued;
    std::atomic<bool> has_ended_ = false;  // for a blocking caller, who may then destroy it
    std::uint64_t number_ = 0;
    detail::FutureState* future_ = nullptr;  // null for a blocking caller
    std::int64_t made_at_ = 0;               // of an asynchronous call, for the trace
    std::exception_ptr error_;
};

}  // namespace tenon::base
