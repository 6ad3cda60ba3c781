#include "base/tasks/spare_stacks.hpp"

#include "base/tasks/override.hpp"
#include "utils/errno_text.hpp"

#include <tenon/error.hpp>

#include <pthread.h>
#include <ucontext.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

#include <algorithm>
#include <exception>

namespace tenon::base {
namespace {

constexpr std::size_t room_for_task = std::size_t{4} << 20;
constexpr std::size_t spare_size = std::size_t{32} << 20;
constexpr std::size_t guard_size = std::size_t{256} << 10;
constexpr int most_for_thread = 32;
constexpr std::size_t most_kept = 2;  // unused stacks, so that waits at the edge of a stack do not map one each

std::uintptr_t floor_of_own_stack() {
    pthread_attr_t attributes;
    void* lowest = nullptr;
    std::size_t size = 0;
    if (::pthread_getattr_np(::pthread_self(), &attributes) == 0) {
        ::pthread_attr_getstack(&attributes, &lowest, &size);
        ::pthread_attr_destroy(&attributes);
    }
    return reinterpret_cast<std::uintptr_t>(lowest) + std::min(size / 2, room_for_task);
}

/// Switches to another stack, makes one call there, and switches back.
class Excursion {
public:
    explicit Excursion(detail::FunctionRef<bool()> body) : body_(body) {}

    void make(const utils::Mapping& stack) {
        ucontext_t there;
        ::getcontext(&there);
        there.uc_stack.ss_sp = stack.data();
        there.uc_stack.ss_size = stack.size();
        there.uc_link = &back_;
        ::makecontext(&there, arrive, 0);
        const Override own(starting, this);
#ifdef __SANITIZE_ADDRESS__
        void* fake_frames = nullptr;
        __sanitizer_start_switch_fiber(&fake_frames, stack.data(), stack.size());
        ::swapcontext(&back_, &there);
        __sanitizer_finish_switch_fiber(fake_frames, nullptr, nullptr);
#else
        ::swapcontext(&back_, &there);
#endif
    }

    [[nodiscard]] bool result() const {
        if (error_) std::rethrow_exception(error_);
        return result_;
    }

private:
    static void arrive() noexcept {
        Excursion& self = *starting;
#ifdef __SANITIZE_ADDRESS__
        const void* home = nullptr;
        std::size_t home_size = 0;
        __sanitizer_finish_switch_fiber(nullptr, &home, &home_size);
#endif
        try {
            self.result_ = self.body_();
        } catch (...) {
            self.error_ = std::current_exception();
        }
#ifdef __SANITIZE_ADDRESS__
        __sanitizer_start_switch_fiber(nullptr, home, home_size);
#endif
    }

    static inline thread_local Excursion* starting = nullptr;  // makecontext passes no pointer

    detail::FunctionRef<bool()> body_;
    ucontext_t back_{};
    bool result_ = false;
    std::exception_ptr error_;
};

}  // namespace

bool SpareStacks::run_elsewhere(detail::FunctionRef<bool()> body) {
    if (this_thread.stack_floor == UINTPTR_MAX) {
        this_thread.stack_floor = floor_of_own_stack();
        return run_with_room(body);
    }
    if (this_thread.spare_stacks == most_for_thread) {
        throw OutOfMemory(
            "tasks that wait on top of each other have filled 1 GiB of stack. Make them coroutines, and co_await");
    }
    utils::Mapping stack = take();
    Excursion excursion(body);
    {
        const Override count(this_thread.spare_stacks, this_thread.spare_stacks + 1);
        const Override floor(this_thread.stack_floor,
                             reinterpret_cast<std::uintptr_t>(stack.data()) + guard_size + room_for_task);
        excursion.make(stack);
    }
    give_back(std::move(stack));
    return excursion.result();
}

utils::Mapping SpareStacks::take() {
    const std::scoped_lock lock(mutex_);
    if (!unused_.empty()) {
        utils::Mapping stack = std::move(unused_.back());
        unused_.pop_back();
        return stack;
    }
    unused_.reserve(most_kept);
    utils::Mapping stack(spare_size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK);
    if (!stack || ::mprotect(stack.data(), guard_size, PROT_NONE) != 0)
        throw OutOfMemory("no stack for tasks that wait on top of each other: " + utils::errno_text());
    return stack;
}

void SpareStacks::give_back(utils::Mapping stack) {
    const std::scoped_lock lock(mutex_);
    if (unused_.size() < most_kept) unused_.push_back(std::move(stack));
}

}  // namespace tenon::base
