#pragma once

#include "base/progress/thread_state.hpp"
#include "utils/mapping.hpp"

#include <tenon/detail/function_ref.hpp>

#include <cstdint>
#include <mutex>
#include <vector>

namespace tenon::base {

/// Keeps waits that run tasks that wait from overflowing a thread's stack. A task starts with at least half of that
/// stack, or 4 MiB, before it. When there is less, the thread goes on with it on a spare one.
class SpareStacks {
public:
    /// Throws OutOfMemory, without calling `body`, when the thread has 1 GiB of them.
    template <class Body>
    bool run_with_room(Body body) {
        if (reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) > this_thread.stack_floor) [[likely]]
            return body();
        return run_elsewhere(detail::FunctionRef<bool()>(body));
    }

private:
    [[gnu::noinline]] bool run_elsewhere(detail::FunctionRef<bool()> body);
    utils::Mapping take();
    void give_back(utils::Mapping stack);

    std::mutex mutex_;
    std::vector<utils::Mapping> unused_;
};

}  // namespace tenon::base
