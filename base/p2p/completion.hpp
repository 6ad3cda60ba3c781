#pragma once

#include "base/progress/engine.hpp"
#include "framework/transport/transport.hpp"

#include <atomic>
#include <memory>
#include <tuple>

namespace tenon::base {

/// Starts a transport operation and tests it for completion, without waiting. It can be reused, for one operation at a
/// time.
///
/// The transport's callback, on any thread, stores the status with release. `test` loads it with acquire, so that the
/// caller sees the transferred data.
class Completion {
public:
    explicit Completion(Engine& engine) : state_(std::make_unique<State>()) {
        state_->engine = &engine;
        state_->done = [](tenon_completion* erased, tenon_status status) {
            auto* state = static_cast<State*>(erased);
            const Engine* owner = state->engine;  // the waiter may free the state once it sees the status
            state->status.store(status, std::memory_order_release);
            owner->wake();
        };
    }
    Completion(const Completion&) = delete;
    Completion& operator=(const Completion&) = delete;

    /// If the job fails during an operation, the transport may still call the callback later. The state is then leaked
    /// on purpose.
    ~Completion() {
        if (is_in_transport()) std::ignore = state_.release();
    }

    /// `start` takes a tenon_completion*, calls the transport, and returns the transport's status. Each call of `test`
    /// retries it until the transport has room. Returns TENON_PENDING until the operation has ended.
    template <class Start>
    tenon_status test(Start start) {
        if (!has_started_) {
            state_->status.store(TENON_PENDING, std::memory_order_relaxed);
            const tenon_status status = start(state_.get());
            if (status != TENON_PENDING) return status == TENON_RETRY ? TENON_PENDING : status;
        }
        const tenon_status status = state_->status.load(std::memory_order_acquire);
        has_started_ = status == TENON_PENDING;
        return status;
    }

    /// Gives up the operation. `cancel` takes the tenon_completion*, and makes sure that its callback will not run.
    template <class Cancel>
    void cancel(Cancel cancel) {
        if (is_in_transport()) cancel(state_.get());
        has_started_ = false;
    }

    /// Whether the transport has accepted the operation, and `test` has not yet seen it end.
    [[nodiscard]] bool has_started() const { return has_started_; }

    [[nodiscard]] bool is_in_transport() const {
        return has_started_ && state_->status.load(std::memory_order_acquire) == TENON_PENDING;
    }

private:
    struct State : tenon_completion {
        Engine* engine = nullptr;
        std::atomic<tenon_status> status = TENON_PENDING;
    };

    std::unique_ptr<State> state_;
    bool has_started_ = false;
};

/// Starts one operation and waits for it. Returns false if the transport declines it. `entry` names the transport's
/// function in error messages.
template <class Start>
bool complete(Engine& engine, const framework::Transport& transport, const char* entry, Start start) {
    Completion completion(engine);
    tenon_status status = TENON_PENDING;
    engine.wait({Activity::transfer}, [&] {
        status = completion.test(start);
        return status != TENON_PENDING;
    });
    return transport.component().ok_unless(TENON_DECLINED, status, entry);
}

}  // namespace tenon::base
