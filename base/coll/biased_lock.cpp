#include "base/coll/biased_lock.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <thread>

namespace tenon::base {

// Registering with membarrier can take milliseconds the first time, so it is put off until a fence is needed.
void BiasedLock::fence_all_threads() noexcept {
    const auto membarrier = [](int command) { return ::syscall(SYS_membarrier, command, 0, 0) == 0; };
    if (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) && membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) return;
    // A sandbox may forbid membarrier. Then wait far longer than any CPU keeps a store in its store buffer.
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

}  // namespace tenon::base
