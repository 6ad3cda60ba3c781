#include "base/fibers/fiber.hpp"

#include "base/fibers/stack_guard.hpp"
#include "base/fibers/task_source.hpp"
#include "base/progress/trace.hpp"
#include "utils/valgrind.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <utility>

// These are weak, so that a program with a sanitizer can use a library that was built without it.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,readability-redundant-declaration)
#pragma GCC visibility push(default)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom, std::size_t* old_size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* address, std::size_t size);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,readability-redundant-declaration)

namespace tenon::base {
namespace {

bool has_asan() { return __sanitizer_start_switch_fiber != nullptr; }
bool has_tsan() { return __tsan_switch_to_fiber != nullptr; }

}  // namespace

Fiber::Fiber(utils::Mapping memory, int number)
    : memory_(std::move(memory)), track_(Trace::first_track_of_fibers + number) {
    std::byte* const top = memory_.data() + memory_.size();
    own_.bottom = memory_.data() + stack_guard_size;
    own_.size = memory_.size() - stack_guard_size;
    own_.context = boost::context::detail::make_fcontext(top, own_.size, main);
    if (has_tsan()) own_.tsan_fiber = __tsan_create_fiber(0);
#ifdef VALGRIND_STACK_REGISTER
    valgrind_id_ = VALGRIND_STACK_REGISTER(own_.bottom, top - 1);
#endif
}

Fiber::~Fiber() {
    if (has_asan()) {
        // The last switch frees the fake stack. The frames that make it never return, so their red zones remain.
        is_ending_ = true;
        resume();
        __asan_unpoison_memory_region(memory_.data() + memory_.size() - utils::page_size(), utils::page_size());
    }
    if (has_tsan()) __tsan_destroy_fiber(own_.tsan_fiber);
#ifdef VALGRIND_STACK_DEREGISTER
    VALGRIND_STACK_DEREGISTER(valgrind_id_);
#endif
}

void Fiber::assign(TaskSource& source, tenon_task& task) noexcept {
    source_ = &source;
    task_ = &task;
    const auto bottom = reinterpret_cast<std::uintptr_t>(own_.bottom);
    state_ = {.fiber = this, .stack_bottom = bottom, .stack_middle = bottom + own_.size / 2};
}

// Only this side touches the thread's variables. `main` outlives its tasks and changes threads between them, and the
// compiler may keep the address of such a variable across a call.
bool Fiber::resume() noexcept {
    StackState& state = this_thread;
    auto& exceptions = *reinterpret_cast<Exceptions*>(abi::__cxa_get_globals());
    std::swap(state, state_);
    std::swap(exceptions, exceptions_);
    if (has_tsan()) resumer_.tsan_fiber = __tsan_get_current_fiber();
    jump(resumer_, own_);
    std::swap(exceptions, exceptions_);
    std::swap(state, state_);
    state_.track = track_;  // from now on, the task's spans do not nest with those of its thread
    if (task_ == nullptr && end_of_task_) [[unlikely]]
        *std::exchange(end_of_task_, nullptr) = true;
    return task_ == nullptr;
}

std::shared_ptr<const std::atomic<bool>> Fiber::end_of_task() {
    if (!end_of_task_) end_of_task_ = std::make_shared<std::atomic<bool>>(false);
    return end_of_task_;
}

void Fiber::suspend() noexcept { jump(own_, resumer_); }

void Fiber::main(boost::context::detail::transfer_t transfer) noexcept {
    Fiber& self = *static_cast<Fiber*>(transfer.data);
    self.resumer_.context = transfer.fctx;
    if (has_asan()) __sanitizer_finish_switch_fiber(nullptr, &self.resumer_.bottom, &self.resumer_.size);
    for (;; self.suspend()) {
        if (self.task_ != nullptr) self.source_->run(*self.task_);
        self.task_ = nullptr;
    }
}

// ThreadSanitizer keeps a call stack for each fiber, so no function may return between its switch and the real one.
void Fiber::jump(Side& from, Side& to) noexcept {
    if (has_asan())
        __sanitizer_start_switch_fiber(is_ending_ && &from == &own_ ? nullptr : &from.fake_stack, to.bottom, to.size);
    const boost::context::detail::fcontext_t target = to.context;
    if (has_tsan()) __tsan_switch_to_fiber(to.tsan_fiber, 0);
    to.context = boost::context::detail::jump_fcontext(target, this).fctx;
    if (has_asan()) __sanitizer_finish_switch_fiber(from.fake_stack, &to.bottom, &to.size);
}

}  // namespace tenon::base
