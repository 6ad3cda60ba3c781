#include "base/fibers/stack_guard.hpp"

#include "base/progress/thread_state.hpp"
#include "utils/mapping.hpp"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <string_view>
#include <tuple>

namespace tenon::base {
namespace {

// The handler before Tenon's runs on the signal stack too, and may print a backtrace.
constexpr std::size_t signal_stack_size = std::size_t{256} << 10;

// The C library's figure for the end of the main thread's stack may be this far below the kernel's.
constexpr std::uintptr_t uncertainty = std::size_t{16} << 10;

struct sigaction earlier_action;

void on_fault(int signal, siginfo_t* info, void* context) {
    const bool is_fault = info->si_code > 0;  // and not sent by `kill`
    const auto address = reinterpret_cast<std::uintptr_t>(info->si_addr);
    const std::uintptr_t bottom = this_thread.stack_bottom;
    if (is_fault && is_in_task() && address < bottom + uncertainty && address + stack_guard_size >= bottom) {
        constexpr std::string_view text =
            "tenon: stack overflow in a task. Raise task_stack_size, or keep large objects on the heap\n";
        std::ignore = ::write(STDERR_FILENO, text.data(), text.size());
    }
    if (earlier_action.sa_handler == SIG_IGN && !is_fault) return;
    const bool is_handled = earlier_action.sa_handler != SIG_DFL && earlier_action.sa_handler != SIG_IGN;
    if (!is_handled || (static_cast<unsigned>(earlier_action.sa_flags) & SA_RESETHAND) != 0) {
        ::sigaction(signal, &earlier_action, nullptr);  // a fault happens again once this returns
        if (!is_fault) std::ignore = ::raise(signal);
    } else if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {
        earlier_action.sa_sigaction(signal, info, context);
    } else {
        earlier_action.sa_handler(signal);
    }
}

bool install_handler() {
    ::sigaction(SIGSEGV, nullptr, &earlier_action);
    struct sigaction action = earlier_action;
    action.sa_sigaction = on_fault;
    action.sa_flags = (earlier_action.sa_flags & (SA_NODEFER | SA_RESTART)) | SA_SIGINFO | SA_ONSTACK;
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

void watch_own_stack() noexcept {
    if (this_thread.errno_address != nullptr) return;
    const int errno_before = errno;
    this_thread.errno_address = &errno;
    [[maybe_unused]] static const bool is_installed = install_handler();
    thread_local const SignalStack signal_stack;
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
