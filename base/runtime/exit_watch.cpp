#include "base/runtime/exit_watch.hpp"

#include <atomic>
#include <cstdlib>

namespace tenon::base {
namespace {

std::atomic<int> exit_status = 0;

void register_handler() {
    ::on_exit([](int status, void* /*argument*/) { exit_status = status; }, nullptr);
}

// Handlers run in reverse order, so a static Runtime is destroyed before one that its own constructor registered. But
// exit() first destroys its thread's thread_local objects, and a handler registered then runs ahead of all.
struct LateRegistrar {
    LateRegistrar() { register_handler(); }  // in case another thread calls exit()
    LateRegistrar(const LateRegistrar&) = delete;
    LateRegistrar& operator=(const LateRegistrar&) = delete;
    ~LateRegistrar() { register_handler(); }
};

}  // namespace

void watch_for_exit() { thread_local const LateRegistrar registrar; }

bool is_exiting_with_failure() { return exit_status != 0; }

}  // namespace tenon::base
