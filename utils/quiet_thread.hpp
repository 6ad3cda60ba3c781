#pragma once

#include <pthread.h>

#include <csignal>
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

/// Starts a thread that takes no asynchronous signals. `name` has at most 15 characters.
template <class Body>
std::thread quiet_thread(const char* name, Body body) {
    const SignalsBlocked blocked;
    return std::thread([name, body = std::move(body)]() mutable {
        pthread_setname_np(pthread_self(), name);
        body();
    });
}

}  // namespace tenon::utils
