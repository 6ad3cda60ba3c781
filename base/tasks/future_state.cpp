// The out-of-line part of the state that a Future shares with its producer.
#include <tenon/detail/future_state.hpp>

#include "base/fibers/wait_table.hpp"
#include "base/progress/lost_errors.hpp"
#include "base/tasks/await_chain.hpp"
#include "base/tasks/pool_reference.hpp"
#include "base/tasks/task_pool.hpp"

#include <tenon/error.hpp>

#include <array>

namespace tenon::detail {
namespace {

using base::PoolReference;
using base::TaskPool;

bool is_cancellation(const std::exception_ptr& error) noexcept {
    try {
        std::rethrow_exception(error);
    } catch (const Cancelled&) {
        return true;
    } catch (...) {
        return false;
    }
}

}  // namespace

TaskPool* FutureState::pool() noexcept { return pool_.load(std::memory_order_acquire); }

// Only a coroutine can be unfinished after its Runtime has been destroyed, so only its pool needs a PoolReference.
void FutureState::wait() {
    TaskPool* const known = pool();
    if (kind_ != Kind::coroutine) [[likely]] {
        known->engine().require_may_block("Future::get");
        if (kind_ != Kind::task || !known->try_run(*this)) base::AwaitChain(*known, *this).follow();
        return;
    }
    while (!ready()) {
        PoolReference::wait_in(pool(), [this](TaskPool& living) {
            living.engine().require_may_block("Future::get");
            base::AwaitChain(living, *this).follow();
        });
    }
}

bool FutureState::advance() const {
    if (kind_ >= Kind::collective) {
        base::Engine& engine = pool_.load(std::memory_order_relaxed)->engine();
        if (kind_ == Kind::collective) engine.poll_collectives();
        if (kind_ == Kind::answer) engine.poll_replies();
        if (kind_ == Kind::message) engine.poll_requests();
    }
    if (base::is_in_task() && base::AwaitChain::is_spinning_on(*const_cast<FutureState*>(this)))
        base::this_thread.task->pool->engine().poll_all();
    return ready();
}

void FutureState::finish() noexcept {
    TaskPool* const known = pool();
    if (Resumption* const next = TaskPool::publish(*this)) return known->schedule(*next);
    known->engine().wake();
}

void FutureState::finish_coroutine(const void* frame) noexcept {
    Resumption* const next = TaskPool::publish(*this);
    if (next == nullptr || TaskPool::resume_next(frame, *next)) return;
    if (const PoolReference living(pool()); living) return living->schedule(*next);
    next->coroutine.resume();
}

bool FutureState::resume_when_ready(Resumption& resumption, FutureState* awaiting) noexcept {
    resumption.depth = base::next_depth();
    resumption.awaited = this;
    if (awaiting != nullptr) {
        // A coroutine belongs to no Runtime, and uses that of the futures it awaits.
        if (TaskPool* its_pool = pool()) awaiting->pool_.store(its_pool, std::memory_order_release);
        if (awaiting->depth == 0) awaiting->depth = resumption.depth;
        resumption.depth = awaiting->depth;  // so that a loop does not get deeper with each `co_await`
        retain();
        TaskPool::await(*awaiting, *this);
        if (const Phase phase = awaiting->phase_; phase != Phase::pending && phase != Phase::awaited)
            base::wake_waits_for(awaiting);  // they go on to what it awaits now
    }
    resumption_ = &resumption;
    Phase phase = Phase::pending;
    while (!phase_.compare_exchange_weak(phase, phase == Phase::pending ? Phase::awaited : Phase::awaited_and_watched,
                                         std::memory_order_acq_rel)) {
        if (phase == Phase::ready) return false;
    }
    return true;
}

void FutureState::fail(std::exception_ptr error) noexcept {
    if (is_cancellation(error)) return cancel(std::move(error));
    if (error_) forget_error(false);
    error_ = std::move(error);
    const PoolReference living(pool());
    if (living && kind_ == Kind::coroutine) pool_.store(&*living, std::memory_order_release);
    report_ = living && living->unobserved_errors().add(this, base::source_of(kind_), error_) ? Report::through_pool
                                                                                              : Report::directly;
}

void FutureState::cancel(std::exception_ptr error) noexcept {
    if (error_) return;
    error_ = std::move(error);
    report_ = Report::never;
}

std::exception_ptr FutureState::forget_error(bool is_collected) noexcept {
    if (report_ == Report::directly && !is_collected) base::report_lost(base::source_of(kind_), error_);
    if (report_ == Report::through_pool) {
        // If the pool has been destroyed, it has already reported the error.
        if (const PoolReference living(pool()); living) living->unobserved_errors().remove(this, is_collected);
    }
    return std::exchange(error_, nullptr);
}

void throw_empty_future() { throw UsageError("this Future is empty: its result has been taken, or it was moved from"); }

void report_further_error(const std::exception_ptr& error) noexcept {
    if (is_cancellation(error)) return;
    const char* const source = "work that failed beside other work";
    const PoolReference pool(nullptr);
    pool ? pool->unobserved_errors().report(source, error) : base::report_lost(source, error);
}

}  // namespace tenon::detail
