// What a Future shares with the task or coroutine that fulfils it.
#pragma once

#include <tenon/mca/scheduler.h>
#include <tenon/export.hpp>

#include <atomic>
#include <coroutine>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

namespace tenon::base {
class TaskPool;
}

namespace tenon::detail {

/// A suspended coroutine, as the task that resumes it.
struct Resumption : tenon_task {
    std::coroutine_handle<> coroutine;
};

/// Two parties each hold a reference, the future and the producer. So the waiter may destroy all that it owns the
/// moment it wakes, while the producer is still inside `finish`.
class TENON_API FutureState {
public:
    FutureState() = default;
    FutureState(const FutureState&) = delete;
    FutureState& operator=(const FutureState&) = delete;

    [[nodiscard]] bool ready() const noexcept { return phase_.load(std::memory_order_acquire) == Phase::ready; }

    /// As `ready`, but it first advances a collective.
    [[nodiscard]] bool poll() const { return ready() || (is_collective_ && advance_collective()); }

    /// Runs the task here if nobody has started it, and otherwise helps with other work until it is done.
    void wait();

    /// Publishes the result, wakes a waiter and schedules an awaiting coroutine.
    void finish() noexcept;

    /// Returns false, and keeps nothing, if the result is there already.
    bool resume_when_ready(Resumption& resumption) noexcept;

    /// A coroutine has no runtime of its own, and takes that of the futures it awaits.
    void inherit_runtime(const FutureState& awaited) noexcept;

    void release() noexcept {
        if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
    }

    void fail(std::exception_ptr error) noexcept { error_ = std::move(error); }

    /// Fails, with an error that need not be reported if nobody collects it.
    void cancel(std::exception_ptr error) noexcept {
        fail(std::move(error));
        is_cancelled_ = true;
    }

protected:
    /// Reports an exception that nobody has collected.
    virtual ~FutureState();

    void rethrow_any_error() {
        if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    }

private:
    friend class base::TaskPool;
    enum class Phase : std::uint8_t { pending, awaited, ready };

    /// A task's body, which stores its result. A coroutine has none.
    virtual void execute() {}

    [[nodiscard]] bool advance_collective() const;

    struct Task : tenon_task {
        FutureState* state = nullptr;
    };

    Task task_{};
    std::atomic<base::TaskPool*> pool_ = nullptr;
    std::atomic<Phase> phase_ = Phase::pending;
    std::atomic<bool> claimed_ = true;  // a submitted task is unclaimed until one thread wins this
    bool is_cancelled_ = false;
    bool is_collective_ = false;
    int level_ = 0;  // how deeply a task is nested among those that spawned it; 0 for a coroutine
    std::atomic<int> references_ = 2;
    Resumption* resumption_ = nullptr;  // published by Phase::awaited
    std::exception_ptr error_;
};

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

template <class T, class Function>
class TaskState final : public ResultState<T> {
public:
    explicit TaskState(Function function) : function_(std::move(function)) {}

private:
    // What the function has captured is destroyed before the future becomes ready.
    void execute() override {
        struct Reset {
            std::optional<Function>& function;
            ~Reset() { function.reset(); }
        };
        const Reset reset{function_};
        if constexpr (std::is_void_v<T>) {
            std::invoke(function_.value());
        } else {
            this->store(std::invoke(function_.value()));
        }
    }

    std::optional<Function> function_;
};

[[noreturn]] TENON_API void throw_empty_future();

}  // namespace tenon::detail
