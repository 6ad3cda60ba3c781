#pragma once

#include <tenon/detail/future_state.hpp>
#include <tenon/detail/promise.hpp>

#include <functional>
#include <type_traits>
#include <utility>

namespace tenon {
namespace detail {

class Binding;

template <class T, class Function>
struct ContinuationResult : std::invoke_result<Function&, T> {};
template <class Function>
struct ContinuationResult<void, Function> : std::invoke_result<Function&> {};

}  // namespace detail

/// A result that may not be there yet. Take it once, with `get` or `co_await`.
///
/// A coroutine that returns a Future starts at once, and continues as a task after each `co_await` that suspends it.
/// Dropping a future neither waits for its work nor cancels it; an exception that is then lost is reported on standard
/// error.
template <class T>
class [[nodiscard]] Future {
    static_assert(!std::is_reference_v<T>, "return a pointer or a std::reference_wrapper");

public:
    using value_type = T;
    using promise_type = detail::Promise<T>;

    /// Empty, until another is moved into it.
    Future() = default;
    explicit Future(detail::StatePointer<T> state) noexcept : state_(std::move(state)) {}

    /// False once the result has been taken. The calls below then throw UsageError.
    [[nodiscard]] bool valid() const noexcept { return state_ != nullptr; }

    /// Tests for the result without blocking. It advances the communication that returned this future.
    /// For a remote call, it also serves the calls that have come to this rank. In a loop that waits for a task or a
    /// handler, call Runtime::poll too.
    [[nodiscard]] bool ready() const { return state().poll(); }

    /// Waits for the result. The caller itself runs the tasks that the result depends on, unless they have begun.
    /// Handlers and other tasks run meanwhile. Throws UsageError if the wait would close a cycle of tasks.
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

    /// Consumes this future, and returns that of `function(result)`. The function runs as a task when the result comes,
    /// or at once if that is there already. If this future holds an exception, the function is skipped and the new
    /// future gets the exception. If the function returns a Future<U>, so does `then`.
    template <class Function,
              class Result = std::remove_cvref_t<typename detail::ContinuationResult<T, Function>::type>>
    detail::FutureFor<Result> then(Function function) {
        if (!valid()) detail::throw_empty_future();
        return follow<Result>(std::move(*this), std::move(function));
    }

private:
    friend class detail::Binding;

    template <class Result, class Function>
    static detail::FutureFor<Result> follow(Future earlier, Function function) {
        if constexpr (std::is_void_v<T>) {
            co_await earlier;
            if constexpr (detail::is_future<Result>) {
                co_return co_await std::invoke(function);
            } else {
                co_return std::invoke(function);
            }
        } else {
            T value = co_await earlier;
            if constexpr (detail::is_future<Result>) {
                co_return co_await std::invoke(function, std::move(value));
            } else {
                co_return std::invoke(function, std::move(value));
            }
        }
    }

    [[nodiscard]] const detail::FutureState& state() const {
        if (!valid()) detail::throw_empty_future();
        return *state_;
    }

    detail::StatePointer<T> state_;
};

}  // namespace tenon
