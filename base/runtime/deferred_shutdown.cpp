#include "base/runtime/deferred_shutdown.hpp"

#include "utils/quiet_thread.hpp"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace tenon::base {
namespace {

struct DeferredShutdown {
    pid_t process;  // a child of fork() inherits the list, but none of the threads
    std::function<void()> interrupt;
    std::future<void> finished;
    std::thread thread;
};

// The one instance is never destroyed, because a Runtime with static storage may defer its shutdown late in exit().
struct DeferredShutdowns {
    // Guards `list`. It is held while the threads are joined, so they must never take it. `interrupt` takes the
    // NodeControlBlock's mutex under it.
    std::mutex mutex;
    std::vector<DeferredShutdown> list;
};

DeferredShutdowns& deferred_shutdowns() {
    static auto* const all = new DeferredShutdowns;
    return *all;
}

void end_deferred_shutdowns(int status, void* /*argument*/) {
    DeferredShutdowns& all = deferred_shutdowns();
    const std::scoped_lock lock(all.mutex);
    const auto is_own = [](const DeferredShutdown& one) { return one.process == ::getpid(); };
    for (const DeferredShutdown& one : all.list) {
        if (is_own(one) && (status & 0xff) != 0) one.interrupt();
    }
    // After pthread_exit in main, the last thread to end calls exit(), and that may be one of these.
    for (DeferredShutdown& one : all.list) {
        if (is_own(one)) one.thread.get_id() == std::this_thread::get_id() ? one.thread.detach() : one.thread.join();
    }
    std::erase_if(all.list, is_own);
}

}  // namespace

// Exit handlers run in reverse order of registration. This one is registered last, so it runs before the handlers of
// the libraries that the shutdown uses.
void defer_shutdown(std::function<void()> finish, std::function<void()> interrupt) {
    DeferredShutdowns& all = deferred_shutdowns();
    const std::scoped_lock lock(all.mutex);
    all.list.reserve(all.list.size() + 1);
    std::packaged_task<void()> task(std::move(finish));
    std::future<void> finished = task.get_future();
    all.list.push_back({::getpid(), std::move(interrupt), std::move(finished),
                        utils::quiet_thread("tenon-shutdown", std::move(task))});
    ::on_exit(end_deferred_shutdowns, nullptr);
}

void await_deferred_shutdowns_briefly() {
    const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    DeferredShutdowns& all = deferred_shutdowns();
    const std::scoped_lock lock(all.mutex);
    for (DeferredShutdown& one : all.list) {
        if (one.process == ::getpid() && one.finished.wait_until(limit) == std::future_status::ready) one.thread.join();
    }
    std::erase_if(all.list, [](const DeferredShutdown& one) { return !one.thread.joinable(); });
}

void await_deferred_shutdowns(int status) { end_deferred_shutdowns(status, nullptr); }

}  // namespace tenon::base
