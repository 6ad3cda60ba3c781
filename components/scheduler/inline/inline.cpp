// No threads: tasks run inside the calls that wait, oldest first. For a program with one thread that does not
// communicate, every run has the same order.
#include "utils/task_list.hpp"

#include <tenon/mca/scheduler.hpp>

#include <atomic>
#include <cstdint>
#include <mutex>

namespace tenon::in_line {
namespace {

class Pool {
public:
    static int query(mca::Host /*host*/) { return 1; }

    Pool(mca::Host /*host*/, int /*workers*/) {}

    [[nodiscard]] static int workers() { return 1; }

    void submit(tenon_task& task) {
        const std::scoped_lock lock(mutex_);
        tasks_.push(task);
        ++unfinished_;
    }

    bool run_one(const tenon_task_filter& /*filter*/) {
        if (test_idle()) return false;
        std::unique_lock lock(mutex_);
        tenon_task* const task = tasks_.oldest();
        if (task == nullptr) return false;
        utils::TaskList::remove(*task);
        lock.unlock();
        task->run(task);
        --unfinished_;
        return true;
    }

    bool withdraw(tenon_task& task) {
        const std::scoped_lock lock(mutex_);
        if (!utils::TaskList::remove(task)) return false;
        --unfinished_;
        return true;
    }

    [[nodiscard]] bool test_idle() const { return unfinished_ == 0; }

private:
    // Guards `tasks_`, since the program may have threads of its own. No lock is taken and no task runs under it.
    std::mutex mutex_;
    utils::TaskList tasks_;
    std::atomic<std::uint64_t> unfinished_ = 0;
};

}  // namespace
}  // namespace tenon::in_line

TENON_EXPORT_COMPONENT(tenon::mca::scheduler<tenon::in_line::Pool>({
    .name = "inline",
    .version = PACKAGE_VERSION,
    .description = "No threads: tasks run inside waiting calls, in a repeatable order, for debugging",
}))
