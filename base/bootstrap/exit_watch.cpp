#include "base/bootstrap/exit_watch.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdlib>

namespace tenon::base {
namespace {

std::atomic<int> exit_status = 0;
std::atomic<bool> has_called_exit = false;
std::atomic<pid_t> failing_process = 0;  // a child of fork() inherits the handlers, and keeps its own status

void register_handler() {
    const auto note = [](int status, void* /*argument*/) {
        exit_status = status;
        has_called_exit = true;
    };
    ::on_exit(note, nullptr);
}

// Exit handlers and static destructors run in reverse order of registration. A static Runtime would therefore be
// destroyed before a handler that its own constructor had registered. But exit() first destroys the calling thread's
// thread_local objects, and a handler that is registered from such a destructor runs before all others.
struct LateRegistrar {
    LateRegistrar() { register_handler(); }  // in case another thread calls exit()
    LateRegistrar(const LateRegistrar&) = delete;
    LateRegistrar& operator=(const LateRegistrar&) = delete;
    ~LateRegistrar() { register_handler(); }
};

}  // namespace

void watch_for_exit() { thread_local const LateRegistrar registrar; }

bool is_exiting() { return has_called_exit; }

bool is_exiting_with_failure() { return exit_status != 0; }

// glibc lets an exit handler call exit() again. It then runs the remaining handlers, and uses the new status.
void fail_at_exit() noexcept {
    const auto fail = [](int status, void* /*argument*/) {
        if ((status & 0xff) == 0 && failing_process == ::getpid()) std::exit(EXIT_FAILURE);
    };
    if (failing_process.exchange(::getpid()) != ::getpid()) ::on_exit(fail, nullptr);
}

}  // namespace tenon::base
