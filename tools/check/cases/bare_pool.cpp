#include "tools/check/cases/bare_pool.hpp"

namespace tenon::check::bare {
namespace {

// A pool has this size if the scheduler declines the one that the case asks for.
constexpr int usual_workers = 3;

struct RunOneCall {
    const BarePool* pool;
    int tasks_run = 0;
};

struct ThreadState {
    int entries = 0;  // calls of a pool's entries that the thread is in
    bool is_submitting = false;
    RunOneCall* run_one = nullptr;  // the innermost call, until it begins a task

    std::shared_ptr<const int> bound_to;  // the token of a pool
    int worker = 0;
    bool is_unreported = false;
};

thread_local ThreadState thread_state;

/// Counts a call of an entry while it lasts.
template <class Call>
auto as_entry(const Call& call) {
    struct Count {
        ~Count() { --thread_state.entries; }
    };
    ++thread_state.entries;
    const Count count;
    return call();
}

}  // namespace

Probe::Probe(BarePool& owner, std::function<void()> work, std::uint32_t its_depth)
    : tenon_task{.run = BarePool::run, .depth = its_depth, .place = 0, .links = {}, .lineage = 0},
      pool(&owner),
      body(std::move(work)),
      given_depth(its_depth) {}

BarePool::BarePool(Standalone& standalone, Options options)
    : options_(options),
      workers_(options.workers),
      is_in_task_(static_cast<std::size_t>(options.workers + usual_workers)) {
    const auto make = [&] {
        object_.emplace(standalone, framework::query_priority<Table>, std::bind_front(&BarePool::create, this));
    };
    try {
        as_entry(make);
    } catch (const Skipped& skipped) {
        workers_ = usual_workers;
        most_workers_ = 0;
        as_entry(make);
        standalone.scope.not_covered(fmt::format("pools of {} workers: {}", options.workers, skipped.what()));
    }
}

tenon_status BarePool::create(const Table& table, const tenon_host* host, void** pool) {
    using Copy = HostCopy<BarePool>;
    Copy& copy = hosts_.emplace_back(Copy{*host, this, host});
    copy.bind_worker = [](const tenon_host* self, std::int32_t index) {
        return Copy::of(self).owner->bind_worker(index);
    };
    copy.worker_idle = [](const tenon_host* self) { Copy::of(self).owner->worker_idle(); };
    copy.worker_distance = [](const tenon_host* self, std::int32_t first, std::int32_t second) -> std::int32_t {
        const bool is_pinned = Copy::of(self).owner->options_.workers % 2 != 0;
        return is_pinned ? static_cast<std::int32_t>(std::bit_width(static_cast<unsigned>(first ^ second))) : 0;
    };
    std::int32_t workers = workers_;
    const tenon_status status = table.create(&copy, &workers, pool);
    if (status != TENON_OK) return status;
    expect(workers >= 1 && workers <= workers_, "create changed the number of workers from {} to {}", workers_,
           workers);
    workers_ = workers;
    most_workers_ = std::max(most_workers_, workers);
    return status;
}

// The workers of a pool of an even size stay unpinned, which a scheduler must accept.
tenon_status BarePool::bind_worker(int index) {
    if (options_.is_watched) {
        expect(thread_state.entries == 0, "it called bind_worker on a thread of the program, or inside a task");
        expect(is_used_, "its threads started before the pool's first use");
        expect(index >= 1 && index < most_workers_, "it bound a thread as worker {}, in a pool of {}", index,
               most_workers_);
    }
    thread_state.bound_to = token_;
    thread_state.worker = index;
    linger_in("bind_worker");
    return options_.workers % 2 != 0 ? TENON_OK : hosts_.front().fail(&hosts_.front(), TENON_ERROR, "no CPU is free");
}

void BarePool::worker_idle() {
    expect(!options_.is_watched || thread_state.entries != 0 || thread_state.bound_to == token_,
           "one of its threads called worker_idle without having called bind_worker");
    if (std::exchange(thread_state.is_unreported, false)) --unreported_;
    linger_in("worker_idle");
}

void BarePool::linger_in(const char* service) {
    ++in_host_;
    if (options_.is_slow) std::this_thread::sleep_for(std::chrono::microseconds(300));
    expect(!is_destroyed_, "a thread was in {} after destroy had returned", service);
    --in_host_;
}

void BarePool::run(tenon_task* task) {
    auto& probe = *static_cast<Probe*>(task);
    BarePool& pool = *probe.pool;
    expect(!thread_state.is_submitting, "submit ran a task, instead of queueing it");
    expect(probe.is_queued.exchange(false), "a task ran more often than it was submitted, or after its withdrawal");
    expect(probe.run == run && probe.depth == probe.given_depth && probe.lineage == 0,
           "it changed a member of a task other than `place` and `links`");
    RunOneCall* const call = std::exchange(thread_state.run_one, nullptr);
    if (call != nullptr) {
        expect(call->pool == &pool, "run_one ran a task of another pool");
        expect(++call->tasks_run == 1, "one call of run_one ran two tasks");
    }
    pool.options_.is_watched&& thread_state.entries == 0 ? pool.run_on_own_thread(probe) : pool.perform(probe);
    thread_state.run_one = call;
    ++pool.ended_;
    --pool.unfinished_;
}

void BarePool::run_on_own_thread(Probe& task) {
    expect(thread_state.bound_to == token_, "a task ran on a thread that had not called bind_worker for its pool");
    std::atomic<bool>& is_taken = is_in_task_[static_cast<std::size_t>(thread_state.worker)];
    expect(!is_taken.exchange(true), "two threads were worker {} at the same time", thread_state.worker);
    if (!std::exchange(thread_state.is_unreported, true)) ++unreported_;
    perform(task);
    is_taken = false;
}

void BarePool::perform(Probe& task) {
    ++task.runs;
    if (task.body) as_entry(task.body);
    if (task.at_end != nullptr) task.at_end(task);
}

bool BarePool::try_submit(Probe& task) {
    is_used_ = true;
    ++unfinished_;
    task.is_queued = true;
    thread_state.is_submitting = true;
    const tenon_status status = as_entry([&] { return object_->call(&Table::submit, &task); });
    thread_state.is_submitting = false;
    if (status == TENON_OK) return true;
    if (status != TENON_ERROR && status != TENON_NO_MEMORY) is_ok(status, "submit");
    expect(task.is_queued.exchange(false), "submit returned an error for a task that it ran");
    --unfinished_;
    return false;
}

void BarePool::submit(Probe& task) {
    if (!try_submit(task))
        give_up(fmt::format("submit failed, with {} tasks unfinished: {}", unfinished(), framework::take_reason()));
}

bool BarePool::run_one() {
    static constexpr tenon_task_filter every_task{};
    is_used_ = true;
    RunOneCall call{this};
    thread_state.run_one = &call;
    const bool has_run =
        is_ok(as_entry([&] { return object_->call(&Table::run_one, &every_task); }), "run_one", TENON_RETRY);
    thread_state.run_one = nullptr;
    expect(has_run || call.tasks_run == 0, "run_one ran a task, and returned TENON_RETRY");
    expect(!has_run || call.tasks_run != 0, "run_one returned TENON_OK, but ran no task on the calling thread");
    return has_run;
}

bool BarePool::is_idle() {
    return is_ok(as_entry([&] { return object_->call(&Table::test_idle); }), "test_idle", TENON_PENDING);
}

bool BarePool::withdraw(Probe& task) {
    if (!is_ok(as_entry([&] { return object_->call(&Table::withdraw, &task); }), "withdraw", TENON_DECLINED))
        return false;
    expect(task.is_queued.exchange(false), "it withdrew a task that had begun, had run, or had been withdrawn");
    expect(task.run == run && task.depth == task.given_depth, "it gave back a task with its `run` or `depth` changed");
    --unfinished_;
    return true;
}

void BarePool::stop() {
    as_entry([&] { object_->call(&Table::stop); });
}

tenon_worker_counters BarePool::counters(int worker, std::size_t size) {
    return read_counters<tenon_worker_counters>(
        size, [&](tenon_worker_counters* counts) { object_->call(&Table::counters, worker, counts); });
}

void BarePool::destroy() {
    as_entry([&] { object_.reset(); });
    is_destroyed_ = true;
}

void BarePool::take_all(std::size_t count) {
    for (std::size_t left = count; left != 0; --left) {
        expect(!is_idle(), "test_idle said TENON_OK with {} tasks queued", left);
        expect(run_one(), "run_one did not find any of {} tasks that were queued", left);
    }
    expect(!run_one(), "run_one found more tasks than were queued");
}

void BarePool::finish() { wait_for_tasks(true); }

void BarePool::await() { wait_for_tasks(workers_ == 1); }

void BarePool::wait_for_tasks(bool helps) {
    for (long ended = ended_; unfinished_ != 0; ended = ended_) {
        const bool has_progressed = comes_true([&] {
            expect(!is_idle() || unfinished_ == 0,
                   "a task was dropped, or is not counted: test_idle said TENON_OK with {} tasks unfinished",
                   unfinished());
            return (helps && run_one()) || ended_ != ended || unfinished_ == 0;
        });
        expect(has_progressed, "a task was dropped, or stayed queued while {}: {} did not run",
               helps ? "run_one found none" : "the workers slept", unfinished());
    }
    expect(comes_true([&] { return is_idle(); }), "test_idle said TENON_PENDING after every task had run");
    expect(!run_one(), "run_one found a task in an idle pool");
}

BusyThreads::BusyThreads(BarePool& pool) : pool_(pool) {
    const int threads = pool.workers() - 1;
    for (int thread = 0; thread < threads; ++thread) pool.submit(pool.add([this] { serve(); }, depth));
    for (int seen = begun_; seen < threads; seen = begun_) {
        expect(comes_true([&] { return begun_ != seen; }),
               "tasks stayed queued while workers slept: only {} of {} threads took one", seen, threads);
    }
}

BusyThreads::~BusyThreads() {
    release();
    pool_.await();
}

std::string BusyThreads::name_of(int caller) {
    if (caller >= 2) return fmt::format("a task on thread {} of the pool", caller - 1);
    return caller == 0 ? "the main thread" : "a short-lived thread";
}

void BusyThreads::call_from(int caller, const std::function<void()>& work) {
    if (caller == 0) return work();
    if (caller == 1) return std::thread(work).join();
    std::unique_lock lock(mutex_);
    caller_ = caller;
    work_ = &work;
    changed_.notify_all();
    changed_.wait(lock, [this] { return caller_ == 0; });
}

void BusyThreads::release() {
    const std::scoped_lock lock(mutex_);
    is_released_ = true;
    changed_.notify_all();
}

void BusyThreads::serve() {
    const int self = ++begun_ + 1;
    for (std::unique_lock lock(mutex_);;) {
        changed_.wait(lock, [&] { return is_released_ || caller_ == self; });
        if (is_released_) return;
        const std::function<void()>& work = *work_;
        lock.unlock();
        work();
        lock.lock();
        caller_ = 0;
        changed_.notify_all();
    }
}

}  // namespace tenon::check::bare
