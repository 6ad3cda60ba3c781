#pragma once

#include <tenon/detail/future_state.hpp>

#include <concepts>
#include <coroutine>
#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

namespace tenon {

template <class T>
class Future;

namespace detail {

template <class T>
inline constexpr bool is_future = false;
template <class T>
inline constexpr bool is_future<Future<T>> = true;

struct ReleaseState {
    void operator()(FutureState* state) const noexcept { state->release(); }
};

template <class T>
using StatePointer = std::unique_ptr<ResultState<T>, ReleaseState>;

/// What the promises of all coroutines that return a Future share.
class PromiseBase {
public:
    explicit PromiseBase(FutureState* state) noexcept : state_(state) {}

    /// The frame goes first, so that its arguments are gone before the future is ready.
    struct FinalStep : std::suspend_always {
        template <class Promise>
        void await_suspend(std::coroutine_handle<Promise> coroutine) const noexcept {
            FutureState& state = coroutine.promise().state();
            coroutine.destroy();
            state.finish();
            state.release();
        }
    };

    [[nodiscard]] std::suspend_never initial_suspend() const noexcept { return {}; }
    [[nodiscard]] FinalStep final_suspend() const noexcept { return {}; }
    void unhandled_exception() const noexcept { state_->fail(std::current_exception()); }

    [[nodiscard]] FutureState& state() const noexcept { return *state_; }

private:
    FutureState* state_;
};

template <class T>
struct TypedPromise : PromiseBase {
    TypedPromise() : PromiseBase(new ResultState<T>) {}
    [[nodiscard]] ResultState<T>& result() const noexcept { return static_cast<ResultState<T>&>(state()); }
    [[nodiscard]] Future<T> get_return_object() const noexcept { return Future<T>(StatePointer<T>(&result())); }
};

template <class T>
struct Promise : TypedPromise<T> {
    template <std::convertible_to<T> Value = T>
    void return_value(Value&& value) const {
        this->result().store(std::forward<Value>(value));
    }
};

template <>
struct Promise<void> : TypedPromise<void> {
    void return_void() const noexcept {}
};

template <class T>
class Awaiter {
public:
    explicit Awaiter(StatePointer<T> state) noexcept : state_(std::move(state)) {}

    [[nodiscard]] bool await_ready() const noexcept { return state_->ready(); }

    template <class Promise>
    bool await_suspend(std::coroutine_handle<Promise> coroutine) noexcept {
        if constexpr (std::derived_from<Promise, PromiseBase>) coroutine.promise().state().inherit_runtime(*state_);
        resumption_.coroutine = coroutine;
        return state_->resume_when_ready(resumption_);
    }

    T await_resume() { return state_->take(); }

private:
    StatePointer<T> state_;
    Resumption resumption_{};
};

}  // namespace detail

/// A result that may not be there yet. Take it once, with `get` or `co_await`.
///
/// As a coroutine's return type, the coroutine starts at once, and after each `co_await` goes on as a task. Dropping a
/// future neither waits for its work nor cancels it; an exception that is then lost is reported on standard error.
template <class T>
class [[nodiscard]] Future {
    static_assert(!std::is_reference_v<T>, "return a pointer or a std::reference_wrapper");

public:
    using promise_type = detail::Promise<T>;

    /// Empty, until another is moved into it.
    Future() = default;
    explicit Future(detail::StatePointer<T> state) noexcept : state_(std::move(state)) {}

    /// False once the result has been taken. The calls below then throw UsageError.
    [[nodiscard]] bool valid() const noexcept { return state_ != nullptr; }

    /// It advances a collective, and runs no task or handler: in a loop that waits for those, call Runtime::poll too.
    [[nodiscard]] bool ready() const { return state().poll(); }

    /// Runs the task itself if nobody has started it; otherwise runs handlers and other tasks until it is done.
    void wait() const {
        if (!state().ready()) state_->wait();
    }

    /// Waits, and returns the result or throws the work's exception.
    T get() {
        wait();
        const detail::StatePointer<T> state = std::move(state_);
        return state->take();
    }

    detail::Awaiter<T> operator co_await() {
        if (!valid()) detail::throw_empty_future();
        return detail::Awaiter<T>(std::move(state_));
    }

private:
    [[nodiscard]] const detail::FutureState& state() const {
        if (!valid()) detail::throw_empty_future();
        return *state_;
    }

    detail::StatePointer<T> state_;
};

}  // namespace tenon
