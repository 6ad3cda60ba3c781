#pragma once

#include "utils/errno_text.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

namespace tenon::utils {

/// Blocks asynchronous signals on this thread for a scope. Threads started in it keep them blocked, so that the
/// program's signals go to the program's threads.
class SignalsBlocked {
public:
    SignalsBlocked() noexcept {
        sigset_t blocked;
        sigfillset(&blocked);
        for (const int synchronous : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) {
            sigdelset(&blocked, synchronous);
        }
        pthread_sigmask(SIG_BLOCK, &blocked, &previous_);
    }
    SignalsBlocked(const SignalsBlocked&) = delete;
    SignalsBlocked& operator=(const SignalsBlocked&) = delete;
    ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

private:
    sigset_t previous_{};
};

/// The size of a new thread's stack. It follows `ulimit -s`, unless the program has changed it.
inline std::size_t default_stack_size() noexcept {
    pthread_attr_t attributes;
    std::size_t size = 0;
    if (pthread_getattr_default_np(&attributes) != 0) return 0;
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_destroy(&attributes);
    return size;
}

/// For a scope, limits the stacks of new threads to a small share of the memory. Some batch systems set `ulimit -s` as
/// high as `ulimit -v`, and no thread could start then. Neither std::thread nor PMIx takes a size.
class StacksThatFit {
public:
    StacksThatFit() noexcept {
        constexpr std::size_t usual = std::size_t{8} << 20;
        const std::size_t size = default_stack_size();
        if (size <= usual) return;
        const auto memory = static_cast<rlim_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
        const std::size_t share = std::min({memory, ulimits::address_space.value(), ulimits::data.value()}) / 64;
        if (size <= share) return;
        previous_ = size;
        set(std::max(usual, share / usual * usual));
    }
    StacksThatFit(const StacksThatFit&) = delete;
    StacksThatFit& operator=(const StacksThatFit&) = delete;
    ~StacksThatFit() {
        if (previous_ != 0) set(previous_);
    }

private:
    static void set(std::size_t size) noexcept {
        pthread_attr_t attributes;
        if (pthread_getattr_default_np(&attributes) != 0) return;
        pthread_attr_setstacksize(&attributes, size);
        pthread_setattr_default_np(&attributes);
        pthread_attr_destroy(&attributes);
    }

    std::size_t previous_ = 0;
};

/// Explains the errno of a fork() that has failed.
[[gnu::cold]] inline std::string why_no_process(int code = errno) {
    if (code != EAGAIN) return errno_text(code);
    return with_limits("the limit on processes and threads is reached", process_limits());
}

/// Explains why the system refuses another thread. Its own error, EAGAIN, also stands for a stack that does not fit.
[[gnu::cold]] inline std::string why_no_thread() {
    const std::size_t size = default_stack_size();
    // Like a real stack, it is two mappings.
    void* const stack = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const bool fits = stack != MAP_FAILED && ::mprotect(stack, 1, PROT_NONE) == 0;
    if (stack != MAP_FAILED) ::munmap(stack, size);
    if (fits) return why_no_process(EAGAIN);
    return with_limits("there is no room for its stack of " + std::to_string(size >> 10) + " KiB", memory_limits());
}

/// Starts a thread that takes no asynchronous signals. `name` has at most 15 characters. Throws std::runtime_error if
/// the system refuses.
template <class Body>
std::thread quiet_thread(const char* name, Body body) {
    const SignalsBlocked blocked;
    const StacksThatFit stacks;
    try {
        return std::thread([name, body = std::move(body)]() mutable {
            pthread_setname_np(pthread_self(), name);
            body();
        });
    } catch (const std::system_error& error) {
        throw std::runtime_error(std::string("cannot start the thread ") + name + ": " +
                                 (error.code().value() == EAGAIN ? why_no_thread() : error.what()));
    }
}

}  // namespace tenon::utils
