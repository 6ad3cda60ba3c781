// What a Future shares with the task, coroutine or communication that fulfils it.
#pragma once

#include <tenon/mca/scheduler.h>
#include <tenon/export.hpp>

#include <atomic>
#include <coroutine>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

namespace tenon::base {
class TaskPool;
class AwaitChain;
}  // namespace tenon::base

namespace tenon::detail {

class FutureState;

/// A suspended coroutine, as the task that resumes it.
struct Resumption : tenon_task {
    std::coroutine_handle<> coroutine;
    base::TaskPool* pool = nullptr;
    FutureState* awaited = nullptr;
};

/// The state starts with two references: the future's and the producer's. So the waiter may destroy all that it owns as
/// soon as it wakes, even while the producer is still inside `finish`.
class TENON_API FutureState : tenon_task {
public:
    /// What produces the result. A `call` is a task that serves another rank's RPC, and an `answer` is the reply that
    /// the calling rank waits for. A `message` is a send or a receive.
    enum class Kind : std::uint8_t { coroutine, task, job, call, collective, answer, message };

    FutureState() noexcept : tenon_task() {}
    FutureState(const FutureState&) = delete;
    FutureState& operator=(const FutureState&) = delete;

    [[nodiscard]] bool ready() const noexcept { return phase_.load(std::memory_order_acquire) == Phase::ready; }

    [[nodiscard]] bool has_waiting_coroutine() const noexcept {
        const Phase phase = phase_.load(std::memory_order_acquire);
        return phase != Phase::pending && phase != Phase::watched && phase != Phase::ready;
    }

    /// As `ready`, but it first advances the communication that fulfils it.
    [[nodiscard]] bool poll() const { return ready() || advance(); }

    /// Waits for the result. The caller runs the work that the result depends on, unless that has begun elsewhere.
    void wait();

    /// Publishes the result, wakes a waiter and schedules an awaiting coroutine.
    void finish() noexcept;

    /// As `finish`, for a coroutine that has ended. `frame` was the address of its frame.
    void finish_coroutine(const void* frame) noexcept;

    /// Arranges for `resumption` to run when the result is ready. Returns false, and keeps nothing, if it is ready
    /// already. `awaiting` is the suspended coroutine's own state, if it returns a Future, and otherwise null. That
    /// coroutine must call `stop_awaiting` when it resumes.
    bool resume_when_ready(Resumption& resumption, FutureState* awaiting) noexcept;
    void stop_awaiting() noexcept {
        if (FutureState* awaited = awaited_.exchange(nullptr, std::memory_order_acquire)) awaited->release();
    }

    void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
    void release() noexcept {
        if (references_.load(std::memory_order_acquire) == 1 ||
            references_.fetch_sub(1, std::memory_order_acq_rel) == 1)
            delete this;
    }

    /// Stores an error; call this before `finish`. The error is reported if nobody collects it, or if a later one
    /// replaces it, unless it is Cancelled.
    void fail(std::exception_ptr error) noexcept;

    /// Fails, if it has not already, with an error that need not be reported.
    void cancel(std::exception_ptr error) noexcept;

protected:
    virtual ~FutureState() {
        if (error_) [[unlikely]]
            forget_error(false);
    }

    void rethrow_any_error() {
        if (error_) [[unlikely]]
            std::rethrow_exception(forget_error(true));
    }

    /// A task's body, which stores its result.
    virtual void execute() {}

    /// Called when the body has thrown, or is cancelled and will not run.
    virtual void give_up(std::exception_ptr error, bool is_cancelled) noexcept {
        is_cancelled ? cancel(std::move(error)) : fail(std::move(error));
    }

private:
    friend class base::TaskPool;
    friend class base::AwaitChain;

    // A future is awaited by a coroutine, and watched by waits that must be woken. One such wait may undertake to
    // resume the coroutine. Compiled programs know the values of the first three.
    enum class Phase : std::uint8_t { pending, awaited, ready, watched, awaited_and_watched, resumed_by_waiter };
    enum class Report : std::uint8_t { never, directly, through_pool };

    [[nodiscard]] bool advance() const;
    [[nodiscard]] base::TaskPool* pool() noexcept;
    std::exception_ptr forget_error(bool is_collected) noexcept;

    std::atomic<base::TaskPool*> pool_ = nullptr;
    std::atomic<Phase> phase_ = Phase::pending;
    Kind kind_ = Kind::coroutine;
    Report report_ = Report::never;
    std::atomic<int> references_ = 2;
    std::atomic<const void*> runner_ = nullptr;  // the stack on which a task has begun
    // What this coroutine awaits; whoever takes the pointer out also takes a reference.
    std::atomic<FutureState*> awaited_ = nullptr;
    Resumption* resumption_ = nullptr;  // published by Phase::awaited
    std::exception_ptr error_;
};

struct ReleaseState {
    void operator()(FutureState* state) const noexcept { state->release(); }
};

/// Holds one reference.
using StateReference = std::unique_ptr<FutureState, ReleaseState>;

template <class T>
class ResultState : public FutureState {
public:
    template <class Value>
    T& store(Value&& value) {
        return value_.emplace(std::forward<Value>(value));
    }

    T take() {
        rethrow_any_error();
        return std::move(value_).value();
    }

private:
    std::optional<T> value_;
};

template <>
class ResultState<void> : public FutureState {
public:
    void take() { rethrow_any_error(); }
};

template <class T>
using StatePointer = std::unique_ptr<ResultState<T>, ReleaseState>;

[[noreturn]] TENON_API void throw_empty_future();

/// Prints an exception that cannot be stored in a future, because the future holds an earlier one.
TENON_API void report_further_error(const std::exception_ptr& error) noexcept;

}  // namespace tenon::detail
