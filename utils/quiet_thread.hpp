#pragma once

#include <pthread.h>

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

/// Explains why the system refuses another thread or process. Its own error, EAGAIN, does not say.
inline constexpr const char* no_more_threads =
    "the limit on processes and threads is reached (`ulimit -u`, or the cgroup's pids.max), or that on memory";

/// Starts a thread that takes no asynchronous signals. `name` has at most 15 characters. Throws std::runtime_error if
/// the system refuses.
template <class Body>
std::thread quiet_thread(const char* name, Body body) {
    const SignalsBlocked blocked;
    try {
        return std::thread([name, body = std::move(body)]() mutable {
            pthread_setname_np(pthread_self(), name);
            body();
        });
    } catch (const std::system_error& error) {
        throw std::runtime_error(std::string("cannot start the thread ") + name + ": " +
                                 (error.code().value() == EAGAIN ? no_more_threads : error.what()));
    }
}

}  // namespace tenon::utils
