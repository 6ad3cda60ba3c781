#pragma once

#include "base/progress/thread_state.hpp"
#include "utils/mapping.hpp"

#include <tenon/detail/function_ref.hpp>

#include <cstdint>
#include <mutex>
#include <vector>

namespace tenon::base {

/// Prevents stack overflow when waits run tasks that wait in turn. A task starts with at least 4 MiB of free stack, or
/// half of the thread's stack if that is less. When less is free, the thread switches to a spare stack to run the task.
class SpareStacks {
public:
    /// Calls `body`, on a spare stack if need be. Throws OutOfMemory, without calling it, if the thread already uses 1
    /// GiB of spare stacks.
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

    std::mutex mutex_;  // guards `unused_`; no other lock is taken under it
    std::vector<utils::Mapping> unused_;
};

}  // namespace tenon::base
