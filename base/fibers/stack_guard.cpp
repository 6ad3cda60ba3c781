#include "base/fibers/stack_guard.hpp"

#include "base/progress/thread_state.hpp"
#include "utils/mapping.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <string_view>
#include <tuple>

namespace tenon::base {
namespace {

// A handler that the program installs later may run on the signal stack too, and print a backtrace.
constexpr std::size_t signal_stack_size = std::size_t{256} << 10;

// The C library's figure for the end of the main thread's stack may be this far below the kernel's.
constexpr std::uintptr_t uncertainty = std::size_t{16} << 10;

std::atomic<bool> is_report_wanted = false;

void on_fault(int signal, siginfo_t* info, void* /*context*/) {
    const bool is_fault = info->si_code > 0;  // and not sent by `kill`
    const auto address = reinterpret_cast<std::uintptr_t>(info->si_addr);
    const std::uintptr_t bottom = this_thread.stack_bottom;
    if (is_fault && is_in_task() && address < bottom + uncertainty && address + stack_guard_size >= bottom) {
        constexpr std::string_view text =
            "tenon: stack overflow in a task. Raise task_stack_size, or keep large objects on the heap\n";
        std::ignore = ::write(STDERR_FILENO, text.data(), text.size());
    }
    std::ignore = std::signal(signal, SIG_DFL);  // a fault happens again once this returns
    if (!is_fault) std::ignore = ::raise(signal);
}

bool install_handler() {
    struct sigaction action{};
    if (::sigaction(SIGSEGV, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return false;
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    return ::sigaction(SIGSEGV, &action, nullptr) == 0;
}

/// The stack on which a thread handles the overflow of another.
class SignalStack {
public:
    SignalStack() {
        if (current() != nullptr) return;
        memory_ = utils::Mapping(signal_stack_size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK);
        const stack_t stack{.ss_sp = memory_.data(), .ss_flags = 0, .ss_size = memory_.size()};
        if (memory_) ::sigaltstack(&stack, nullptr);
    }
    SignalStack(const SignalStack&) = delete;
    SignalStack& operator=(const SignalStack&) = delete;
    ~SignalStack() {
        const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
        // The call fails if a signal handler on this stack has called exit().
        if (memory_ && current() == memory_.data() && ::sigaltstack(&none, nullptr) != 0) memory_.release();
    }

private:
    static void* current() {
        stack_t stack{};
        ::sigaltstack(nullptr, &stack);
        return (stack.ss_flags & SS_DISABLE) != 0 ? nullptr : stack.ss_sp;
    }

    utils::Mapping memory_;
};

}  // namespace

void report_stack_overflows() noexcept { is_report_wanted = true; }

void watch_own_stack() noexcept {
    if (this_thread.errno_address != nullptr) return;
    const int errno_before = errno;
    this_thread.errno_address = &errno;
    if (is_report_wanted) {
        static const bool is_installed = install_handler();
        if (is_installed) thread_local const SignalStack signal_stack;
    }
    if (pthread_attr_t attributes; ::pthread_getattr_np(::pthread_self(), &attributes) == 0) {
        void* bottom = nullptr;
        std::size_t size = 0;
        ::pthread_attr_getstack(&attributes, &bottom, &size);
        ::pthread_attr_destroy(&attributes);
        this_thread.stack_bottom = reinterpret_cast<std::uintptr_t>(bottom);
        this_thread.stack_middle = this_thread.stack_bottom + size / 2;
    }
    errno = errno_before;
}

}  // namespace tenon::base
