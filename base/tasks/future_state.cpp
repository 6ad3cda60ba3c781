#include <tenon/detail/future_state.hpp>

#include "base/tasks/task_pool.hpp"

#include <tenon/error.hpp>

#include <thread>

namespace tenon::detail {

FutureState::~FutureState() {
    if (error_ && !is_cancelled_) base::report_lost(is_collective_ ? "a collective" : "a task", error_);
}

void FutureState::wait() {
    while (!ready()) {
        base::TaskPool* none = nullptr;
        if (pool_.load(std::memory_order_acquire) == nullptr)
            pool_.compare_exchange_strong(none, base::TaskPool::newest());
        if (base::TaskPool* pool = pool_.load(std::memory_order_acquire)) {
            pool->wait(*this);
        } else {
            std::this_thread::sleep_for(std::chrono::microseconds(100));  // with no runtime, there is no doorbell
        }
    }
}

bool FutureState::advance_collective() const {
    pool_.load(std::memory_order_relaxed)->engine().poll_collectives();
    return ready();
}

void FutureState::finish() noexcept {
    base::TaskPool* const pool = pool_.load(std::memory_order_acquire);
    if (phase_.exchange(Phase::ready, std::memory_order_acq_rel) == Phase::awaited) {
        if (pool == nullptr) {
            resumption_->coroutine.resume();
            return;
        }
        pool->resume(*resumption_);
    }
    if (pool != nullptr) pool->wake();
}

bool FutureState::resume_when_ready(Resumption& resumption) noexcept {
    resumption_ = &resumption;
    Phase expected = Phase::pending;
    return phase_.compare_exchange_strong(expected, Phase::awaited, std::memory_order_acq_rel);
}

void FutureState::inherit_runtime(const FutureState& awaited) noexcept {
    if (base::TaskPool* pool = awaited.pool_.load(std::memory_order_acquire))
        pool_.store(pool, std::memory_order_release);
}

void throw_empty_future() { throw UsageError("this Future is empty: its result has been taken, or it was moved from"); }

}  // namespace tenon::detail
