// What lets a coroutine return a Future, and await one.
#pragma once

#include <tenon/detail/future_state.hpp>

#include <concepts>
#include <coroutine>
#include <exception>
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

/// Future<Result>, or Result itself if that is a Future already.
template <class Result>
using FutureFor = std::conditional_t<is_future<Result>, Result, Future<Result>>;

/// What the promises of all coroutines that return a Future share.
class PromiseBase {
public:
    explicit PromiseBase(FutureState* state) noexcept : state_(state) {}

    /// Destroys the frame first, so that the coroutine's arguments are destroyed before the future is ready.
    struct FinalStep : std::suspend_always {
        template <class Promise>
        void await_suspend(std::coroutine_handle<Promise> coroutine) const noexcept {
            FutureState& state = coroutine.promise().state();
            const void* const frame = coroutine.address();
            coroutine.destroy();
            state.finish_coroutine(frame);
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
        if constexpr (std::derived_from<Promise, PromiseBase>) awaiting_ = &coroutine.promise().state();
        resumption_.coroutine = coroutine;
        return state_->resume_when_ready(resumption_, awaiting_);
    }

    T await_resume() {
        if (awaiting_ != nullptr) awaiting_->stop_awaiting();
        return state_->take();
    }

private:
    StatePointer<T> state_;
    FutureState* awaiting_ = nullptr;
    Resumption resumption_{};
};

}  // namespace detail
}  // namespace tenon
