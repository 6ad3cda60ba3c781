// A scheduler with one queue under one lock, and the bugs of scheduler.tsv.
#include "bug.hpp"

#include <tenon/mca/scheduler.hpp>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

namespace {

using tenon::mca::Host;
using tenon::test::has_bug;

thread_local bool is_worker = false;

class Pool {
public:
    static int query(Host /*host*/) { return 0; }

    Pool(Host host, int workers) : host_(host), workers_(workers), sleeps_(static_cast<std::size_t>(workers)) {
        if (has_bug("eager_threads")) start();
    }
    Pool(const Pool&) = delete;
    Pool& operator=(const Pool&) = delete;
    ~Pool() {
        stop();
        if (has_bug("late_host_call")) std::thread([host = host_] { host.worker_idle(); }).detach();
    }

    [[nodiscard]] int workers() const { return has_bug("raises_workers") ? std::max(workers_, 2) : workers_; }

    void submit(tenon_task& task) {
        std::unique_lock lock(mutex_);
        if (has_bug("drops_when_full") && queue_.size() == 1 << 16) return;
        if (has_bug("runs_when_full") && queue_.size() == 1 << 15) {
            lock.unlock();
            return task.run(&task);
        }
        if (has_bug("scribbles_on_depth")) task.depth = std::min(task.depth, 255U);
        queue_.push_back(&task);
        ++unfinished_;
        if (threads_.empty()) start();
        if ((has_bug("no_wake_from_tasks") && is_worker) || (has_bug("wakes_only_first") && queue_.size() > 1)) return;
        news_.notify_one();
    }

    bool run_one(const tenon_task_filter& /*filter*/) {
        std::unique_lock lock(mutex_);
        if (has_bug("run_one_sleeps") && queue_.empty()) news_.wait_for(lock, std::chrono::microseconds(200));
        if (has_bug("runs_two") && queue_.size() > 64) run_next(lock);
        return run_next(lock);
    }

    bool test_idle() {
        const std::scoped_lock lock(mutex_);
        if (has_bug("idle_while_running")) return queue_.empty();
        return (has_bug("narrow_count") ? static_cast<std::uint16_t>(unfinished_) : unfinished_) == 0;
    }

    bool withdraw(tenon_task& task) {
        const std::scoped_lock lock(mutex_);
        const auto found = std::ranges::find(queue_, &task);
        if (found == queue_.end()) return has_bug("withdraws_running") && &task == last_begun_;
        if (has_bug("withdraws_only_newest") && &task != queue_.back()) return false;
        queue_.erase(found);
        if (!has_bug("withdrawn_stays_counted")) --unfinished_;
        return true;
    }

    void stop() {
        const std::scoped_lock one_at_a_time(stop_mutex_);
        std::unique_lock lock(mutex_);
        if (threads_.empty()) return;
        is_stopping_ = true;
        news_.notify_all();
        lock.unlock();
        for (std::thread& thread : threads_) thread.join();
        lock.lock();
        threads_.clear();
        is_stopping_ = false;
        has_stopped_ = true;
        if (has_bug("counts_reset")) std::ranges::fill(sleeps_, 0);
        if (!queue_.empty() && !has_bug("stop_strands_a_task")) start();
    }

    tenon_worker_counters counters(int worker) {
        const std::scoped_lock lock(mutex_);
        return {sizeof(tenon_worker_counters), 0, sleeps_.at(static_cast<std::size_t>(worker))};
    }

private:
    bool run_next(std::unique_lock<std::mutex>& lock) {
        if (queue_.empty()) return false;
        const bool takes_newest = has_bug("newest_first");
        tenon_task* const task = takes_newest ? queue_.back() : queue_.front();
        takes_newest ? queue_.pop_back() : queue_.pop_front();
        last_begun_ = task;
        if (!has_bug("runs_under_the_lock")) lock.unlock();
        task->run(task);
        if (!lock.owns_lock()) lock.lock();
        if (has_bug("touches_after_run")) task->links[0] = nullptr;
        if (last_begun_ == task) last_begun_ = nullptr;
        --unfinished_;
        return true;
    }

    void start() {
        if (has_bug("no_restart") && has_stopped_) return;
        const int end = has_bug("at_most_32_threads") ? std::min(workers_, 33) : workers_;
        for (int worker = 1; worker < end; ++worker) threads_.emplace_back([this, worker] { work(worker); });
    }

    void work(int worker) {
        is_worker = true;
        if (!has_bug("unbound_after_stop") || !has_stopped_)
            host_.table()->bind_worker(host_.table(), has_bug("binds_from_0") ? worker - 1 : worker);
        for (std::unique_lock lock(mutex_);;) {
            while (!(has_bug("stop_abandons_tasks") && is_stopping_) && run_next(lock)) continue;
            const bool is_last_round = is_stopping_;
            const bool reports = !has_bug("only_last_reports_idle") || unfinished_ == 0;
            lock.unlock();
            if (reports) host_.worker_idle();
            lock.lock();
            if (is_last_round) return;
            if (is_stopping_ || (!queue_.empty() && !has_bug("sleeps_without_looking"))) continue;
            ++sleeps_[static_cast<std::size_t>(worker)];
            news_.wait(lock);
        }
    }

    Host host_;
    int workers_;
    std::mutex stop_mutex_;  // held while `stop` joins the threads; `mutex_` is taken under it
    std::atomic<bool> has_stopped_ = false;

    std::mutex mutex_;  // guards the members below
    std::condition_variable news_;
    std::deque<tenon_task*> queue_;
    std::size_t unfinished_ = 0;
    tenon_task* last_begun_ = nullptr;
    std::vector<std::uint64_t> sleeps_;
    std::vector<std::thread> threads_;
    bool is_stopping_ = false;
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::scheduler<Pool>(
    {.name = "mutant", .version = "1.0", .description = "One queue, with bugs to switch on"}))
