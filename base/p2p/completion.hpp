#pragma once

#include "base/progress/engine.hpp"
#include "framework/transport/transport.hpp"

#include <atomic>
#include <memory>
#include <tuple>

namespace tenon::base {

/// Sees operations of a transport through, one at a time and without waiting.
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

    /// If the job fails in the middle, the transport may still complete it, so the state is then left to the transport.
    ~Completion() {
        if (is_in_transport()) std::ignore = state_.release();
    }

    /// `start` takes a tenon_completion* and returns the entry's status, and is called until the transport has room.
    /// Returns TENON_PENDING until the operation has ended.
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

/// Waits for one operation. Returns false if the transport declines.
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
