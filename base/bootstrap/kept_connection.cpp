#include "base/bootstrap/kept_connection.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdlib>

namespace tenon::base {

// A child of fork() shares its parent's connection, and must not end it.
void keep_connection(std::unique_ptr<Bootstrap> bootstrap) {
    static std::atomic<Bootstrap*> kept = nullptr;
    static std::atomic<pid_t> keeper = 0;
    const bool is_own = keeper == ::getpid();
    if (bootstrap && keeper.exchange(::getpid()) == 0) std::atexit([] { keep_connection(nullptr); });
    const Bootstrap* const earlier = kept.exchange(bootstrap.release());
    if (is_own) delete earlier;
}

}  // namespace tenon::base
