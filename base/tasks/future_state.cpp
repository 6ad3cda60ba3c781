// The out-of-line part of the state that a Future shares with its producer.
#include <tenon/detail/future_state.hpp>

#include "base/progress/lost_errors.hpp"
#include "base/tasks/task_pool.hpp"

#include <tenon/error.hpp>

#include <array>
#include <thread>

namespace tenon::detail {
namespace {

using base::TaskPool;

const char* source_of(FutureState::Kind kind) {
    constexpr std::array sources = {"a coroutine",   "a task",           "a job", "a procedure", "a collective",
                                    "a remote call", "a send or receive"};
    return sources[static_cast<std::size_t>(kind)];
}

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

// Only a coroutine can be unfinished after its Runtime has been destroyed, so only its pool needs checking.
TaskPool* FutureState::pool() noexcept {
    TaskPool* const known = pool_.load(std::memory_order_acquire);
    if (kind_ != Kind::coroutine) return known;
    TaskPool* const living = TaskPool::this_or_newest(known);
    if (living != known) pool_.store(living, std::memory_order_release);
    return living;
}

void FutureState::wait() {
    while (!ready()) {
        if (TaskPool* const its_pool = pool()) [[likely]]
            return its_pool->wait(*this);
        std::this_thread::sleep_for(std::chrono::microseconds(100));  // with no runtime, there is no doorbell
    }
}

bool FutureState::advance() const {
    base::Engine& engine = pool_.load(std::memory_order_relaxed)->engine();
    if (kind_ == Kind::collective) engine.poll_collectives();
    if (kind_ == Kind::answer) engine.poll_replies();
    if (kind_ == Kind::message) engine.poll_requests();
    return ready();
}

void FutureState::finish() noexcept { finish_coroutine(nullptr); }

void FutureState::finish_coroutine(const void* frame) noexcept {
    TaskPool* const its_pool = pool();
    Resumption* const next = TaskPool::publish(*this, its_pool);
    if (next == nullptr || (frame != nullptr && TaskPool::resume_next(frame, *next))) return;
    its_pool != nullptr ? its_pool->schedule(*next) : next->coroutine.resume();
}

bool FutureState::resume_when_ready(Resumption& resumption, FutureState* awaiting) noexcept {
    resumption.depth = base::next_depth();
    resumption.lineage = base::next_lineage();
    resumption.awaited = this;
    if (awaiting != nullptr) {
        // A coroutine belongs to no Runtime, and uses that of the futures it awaits. It keeps the depth and lineage of
        // its first suspension.
        if (TaskPool* its_pool = pool_.load(std::memory_order_acquire))
            awaiting->pool_.store(its_pool, std::memory_order_release);
        if (awaiting->depth == 0) {
            awaiting->depth = resumption.depth;
            awaiting->lineage = resumption.lineage;
        }
        resumption.lineage = awaiting->lineage;
        resumption.depth = awaiting->depth;
        retain();
        TaskPool::await(*awaiting, *this);
    }
    resumption_ = &resumption;
    Phase expected = Phase::pending;
    return phase_.compare_exchange_strong(expected, Phase::awaited, std::memory_order_acq_rel);
}

void FutureState::fail(std::exception_ptr error) noexcept {
    if (is_cancellation(error)) return cancel(std::move(error));
    if (error_) forget_error(false);
    error_ = std::move(error);
    TaskPool* const its_pool = pool();
    report_ = its_pool != nullptr && its_pool->unobserved_errors().add(this, source_of(kind_), error_)
                  ? Report::through_pool
                  : Report::directly;
}

void FutureState::cancel(std::exception_ptr error) noexcept {
    if (error_) return;
    error_ = std::move(error);
    report_ = Report::never;
}

std::exception_ptr FutureState::forget_error(bool is_collected) noexcept {
    if (report_ == Report::directly && !is_collected) base::report_lost(source_of(kind_), error_);
    if (report_ == Report::through_pool) {
        // If the pool has been destroyed, it has already reported the error.
        if (TaskPool* living = TaskPool::this_or_newest(pool_.load(std::memory_order_acquire)))
            living->unobserved_errors().remove(this, is_collected);
    }
    return std::exchange(error_, nullptr);
}

void throw_empty_future() { throw UsageError("this Future is empty: its result has been taken, or it was moved from"); }

void report_further_error(const std::exception_ptr& error) noexcept {
    if (is_cancellation(error)) return;
    const char* const source = "work that failed beside other work";
    TaskPool* const pool = TaskPool::this_or_newest(nullptr);
    pool != nullptr ? pool->unobserved_errors().report(source, error) : base::report_lost(source, error);
}

}  // namespace tenon::detail
