#pragma once

#include <coroutine>
#include <memory>
#include <type_traits>
#include <utility>

namespace tenon::utils {

/// A state machine that is written as a coroutine. It runs only inside `test`, and may `co_await` anything that has a
/// `bool test()`, another PolledCoroutine included. If `test` throws, the object may only be destroyed.
class [[nodiscard]] PolledCoroutine {
public:
    class Promise {
    public:
        PolledCoroutine get_return_object() {
            return PolledCoroutine(std::coroutine_handle<Promise>::from_promise(*this));
        }
        [[nodiscard]] std::suspend_always initial_suspend() const noexcept { return {}; }
        [[nodiscard]] std::suspend_always final_suspend() const noexcept { return {}; }
        void return_void() const noexcept {}
        [[noreturn]] void unhandled_exception() const { throw; }

        /// Keeps a pointer to the operand of a co_await, which lives until the coroutine resumes.
        template <class Testable>
        auto await_transform(Testable&& awaited) {
            using Object = std::remove_reference_t<Testable>;
            awaited_ = const_cast<std::remove_const_t<Object>*>(std::addressof(awaited));
            test_ = [](void* object) { return static_cast<Object*>(object)->test(); };
            return std::suspend_always();
        }

        [[nodiscard]] bool may_go_on() const { return test_ == nullptr || test_(awaited_); }

    private:
        void* awaited_ = nullptr;
        bool (*test_)(void*) = nullptr;
    };
    using promise_type = Promise;

    /// Makes a coroutine that has already ended.
    PolledCoroutine() = default;
    PolledCoroutine(PolledCoroutine&& other) noexcept : coroutine_(std::exchange(other.coroutine_, {})) {}
    PolledCoroutine& operator=(PolledCoroutine other) noexcept {
        std::swap(coroutine_, other.coroutine_);
        return *this;
    }
    ~PolledCoroutine() {
        if (coroutine_) coroutine_.destroy();
    }

    /// Runs the coroutine until it has to wait. Returns true once it has ended.
    bool test() {
        while (coroutine_ && !coroutine_.done()) {
            if (!coroutine_.promise().may_go_on()) return false;
            coroutine_.resume();
        }
        return true;
    }

private:
    explicit PolledCoroutine(std::coroutine_handle<Promise> coroutine) : coroutine_(coroutine) {}

    std::coroutine_handle<Promise> coroutine_;
};

}  // namespace tenon::utils
