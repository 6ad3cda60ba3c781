// One queue under one lock, oldest task first. <tenon/mca/scheduler.h> has the contract of each method.
#include <tenon/mca/scheduler.hpp>

#include <array>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

namespace {

using tenon::mca::Host;

constexpr std::array parameters = {
    tenon_parameter{.name = "priority",
                    .type = TENON_PARAMETER_INTEGER,
                    .default_value = "0",
                    .minimum = "0",
                    .maximum = "1000",
                    .help = "The highest is chosen, unless a list names one."},
};

class Pool {
public:
    static int query(Host host) { return static_cast<int>(host.parameter("priority").integer); }

    Pool(Host host, int workers) : host_(host), workers_(workers) {}

    void submit(tenon_task& task) {
        const std::scoped_lock lock(mutex_);
        for (int index = static_cast<int>(threads_.size()) + 1; index < workers_; ++index)
            threads_.emplace_back([this, index](const std::stop_token& stop) { work(index, stop); });
        queue_.push_back(&task);
        ++unfinished_;
        news_.notify_one();
    }

    bool run_one(const tenon_task_filter& /*filter*/) {
        std::unique_lock lock(mutex_);
        if (queue_.empty()) return false;
        tenon_task* const task = queue_.front();
        queue_.pop_front();
        lock.unlock();
        task->run(task);
        lock.lock();
        --unfinished_;
        return true;
    }

    bool test_idle() {
        const std::scoped_lock lock(mutex_);
        return unfinished_ == 0;
    }

private:
    void work(int index, const std::stop_token& stop) {
        host_.table()->bind_worker(host_.table(), index);  // if this fails, the worker runs unpinned
        while (!stop.stop_requested()) {
            while (run_one({})) continue;
            host_.worker_idle();
            std::unique_lock lock(mutex_);
            news_.wait(lock, stop, [this] { return !queue_.empty(); });
        }
    }

    Host host_;
    int workers_;

    std::mutex mutex_;  // guards the members below
    std::condition_variable_any news_;
    std::deque<tenon_task*> queue_;
    std::size_t unfinished_ = 0;
    std::vector<std::jthread> threads_;
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::scheduler<Pool>({
    .name = "@NAME@",
    .version = "0.1",
    .description = "One queue under one lock",
    .parameters = parameters,
}))
