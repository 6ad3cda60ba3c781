#pragma once

#include "test/api/job_test.hpp"

#include <unistd.h>

#include <atomic>
#include <numeric>
#include <vector>

namespace tenon::test {

class Blocking : public JobTest {
protected:
    /// Returns once the task has begun. It then has a stack of its own, since no `get` has run it.
    template <class Function>
    auto begin(const Function& function) {
        std::atomic<bool> is_running = false;
        auto future = runtime.spawn([&is_running, function] {
            is_running = true;
            return function();
        });
        await(is_running);
        return future;
    }

    void await(const std::atomic<bool>& flag) {
        runtime.wait_until([&] { return flag.load(); });
    }

    /// Blocks `count` tasks in `block(index)` at the same time, and then calls `release`. Returns how many have ended.
    template <class Block, class Release>
    int block_at_once(int count, Block block, Release release) {
        std::atomic<int> begun = 0;
        std::vector<Future<int>> tasks(static_cast<std::size_t>(count));
        for (int index = 0; Future<int> & task : tasks) {
            task = runtime.spawn([&, own = index++] {
                ++begun;
                block(own);
                return 1;
            });
        }
        runtime.wait_until([&] { return begun == count; });
        release();
        const std::vector<int> ones = when_all(std::move(tasks)).get();
        return std::reduce(ones.begin(), ones.end());
    }

    /// Has a task begin `call`, which cannot return before a later task of each rank has run `enable`.
    template <class Call, class Enable>
    void expect_to_give_way(const Call& call, const Enable& enable) {
        Future<void> blocked = begin(call);
        Future<void> enabling = runtime.spawn(enable);
        runtime.wait_until([&] { return blocked.ready() && enabling.ready(); });
        EXPECT_NO_THROW(when_all(std::move(blocked), std::move(enabling)).get());
        world.barrier();
    }

    /// A task that waits for `may_end`, and returns whether it has stayed on one thread.
    Future<bool> spawn_blocker() {
        return runtime.spawn([this] {
            const pid_t thread = ::gettid();
            has_begun = true;
            await(may_end);
            return ::gettid() == thread;
        });
    }

    std::atomic<bool> has_begun = false;
    std::atomic<bool> may_end = false;
};

}  // namespace tenon::test
