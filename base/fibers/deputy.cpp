#include "base/fibers/deputy.hpp"

#include "base/fibers/stack_guard.hpp"
#include "base/fibers/wait_table.hpp"
#include "base/progress/engine.hpp"
#include "utils/override.hpp"
#include "utils/quiet_thread.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace tenon::base {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A turn saves its successors' switches by going on for a while. It is short if only the lender can tell that its wait
// has ended. The long one still lets the lender make its periodic checks.
struct Lingering {
    std::chrono::microseconds longest;
    unsigned most_idle_polls;
};
constexpr Lingering short_lingering{50us, 32};
constexpr Lingering long_lingering{1ms, 1024};

// Mutexes and condition variables sleep on futexes that are private to the process. Tenon's own are not.
bool sleeps_on_lock(pid_t thread) {
    long call = -1;
    std::uintptr_t address = 0;
    unsigned long operation = 0;
    std::ifstream("/proc/self/task/" + std::to_string(thread) + "/syscall") >> call >> std::hex >> address >> operation;
    return call == SYS_futex && (operation & FUTEX_PRIVATE_FLAG) != 0;
}

}  // namespace

Deputy::Deputy(Engine& engine, TaskSource& source, FiberPool& fibers, Options options)
    : engine_(engine), source_(source), options_(std::move(options)), carrier_(source, fibers) {}

bool Deputy::needs_turn() const {
    if (carrier_.is_empty() || (options_.resumes_alone && options_.home == nullptr)) return false;
    return carrier_.needs_step() || has_due_handlers();
}

bool Deputy::has_due_handlers() const {
    const void* const thread = identity_.load(std::memory_order_relaxed);
    return !carrier_.is_empty() && thread != nullptr && !options_.resumes_alone && engine_.has_messages_for(thread);
}

std::optional<TaskWork> Deputy::lend(const Turn& turn) {
    const bool is_reserved = baton_.claim(State::idle, State::reserved);
    if (!is_reserved || (turn.first != nullptr && carrier_.holds_task()) || !start_thread()) [[unlikely]] {
        if (is_reserved) baton_.reset();
        if (turn.first != nullptr) source_.put_back(*turn.first);
        return std::nullopt;
    }
    turn_ = turn;
    if (options_.home != nullptr) {
        watch_own_stack();
        const utils::Override carrier(this_thread.carrier, &carrier_);
        const TaskWork work = take_turn();
        baton_.reset();
        return work;
    }
    engine_.end_streams();  // the tasks' messages must not overtake those that the lender has sent
    lender_.store(thread_identity(), std::memory_order_relaxed);
    baton_.pass(State::reserved, State::lent);
    if (options_.resumes_alone && !carrier_.is_empty()) engine_.wake();
    return await_turn();
}

bool Deputy::start_thread() {
    try {
        if (options_.home == nullptr && !thread_.joinable())
            thread_ = utils::quiet_thread("tenon-deputy", [this] { serve(); });
        return true;
    } catch (const std::runtime_error& error) {
        engine_.raise(NodeControlBlock::Cause::limit, error.what());
        return false;
    }
}

std::optional<TaskWork> Deputy::await_turn() {
    const std::optional<std::chrono::nanoseconds> patience = turn_.patience;
    const Clock::time_point start = patience ? Clock::now() : Clock::time_point();
    Clock::time_point last_awake = start;
    bool has_handled = false;
    for (State state = baton_.state(); state != State::finished; state = baton_.state()) {
        if (state == State::calling_back) {
            run_handlers();
            baton_.pass(State::calling_back, State::lent);
        } else if (patience) {
            if (baton_.await_change(state, 1ms)) continue;
            const Clock::time_point now = Clock::now();
            if (!sleeps_on_lock(id_)) last_awake = now;
            if ((now - last_awake > 10ms || now - start > *patience) && baton_.pass(State::lent, State::abandoned))
                return std::nullopt;
        } else if (!baton_.await_change(state, has_handled ? 100us : 10'000us) && options_.resumes_alone) {
            // The task may be waiting for a lock whose holder, on a worker, needs this thread's handlers.
            has_handled = run_handlers();
        }
    }
    const TaskWork work = work_;
    baton_.reset();
    return work;
}

bool Deputy::run_handlers() noexcept {
    try {
        return engine_.poll_messages();
    } catch (...) {
        engine_.fail_job("receiving for a task", std::current_exception());
        return false;
    }
}

void Deputy::serve() noexcept {
    id_ = ::gettid();
    identity_ = thread_identity();
    this_thread.carrier = &carrier_;
    watch_own_stack();
    try {
        if (options_.on_start) options_.on_start();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it then runs unpinned, as a worker would
    }
    while (true) {
        const auto has_nothing_to_resume = [this] { return is_wanted(baton_.state()) || carrier_.is_empty(); };
        if (options_.resumes_alone) carry_until(engine_, carrier_, Condition(has_nothing_to_resume));
        engine_.end_streams();
        for (State state = baton_.state(); !is_wanted(state); state = baton_.state()) {
            if (state == State::stopping) return;
            baton_.await_change(state, 1h);
        }
        this_thread.lender = lender_.load(std::memory_order_relaxed);
        work_ = take_turn();
        if (!baton_.pass(State::lent, State::finished)) {
            baton_.reset();
            engine_.wake();
        }
    }
}

TaskWork Deputy::take_turn() noexcept {
    TaskWork work = TaskWork::none;
    try {
        if (turn_.runs_tasks) work = turn_.first != nullptr ? carrier_.start(*turn_.first) : carrier_.step(turn_.take);
        if (has_due_handlers() && engine_.poll_messages()) work = TaskWork::done;
        if (turn_.take_while_lingering != Take::nothing && work >= TaskWork::yielding) work = std::max(work, linger());
    } catch (...) {
        engine_.fail_job("running tasks", std::current_exception());
    }
    if (options_.home == nullptr) engine_.end_streams();
    return work;
}

TaskWork Deputy::linger() {
    const Lingering& limits = turn_.is_over != nullptr ? long_lingering : short_lingering;
    const Clock::time_point end = Clock::now() + limits.longest;
    TaskWork most = TaskWork::none;
    for (unsigned idle = 0; idle < (engine_.may_spin() ? limits.most_idle_polls : 1);) {
        const bool has_received = engine_.poll_messages();
        if ((turn_.is_over != nullptr && (*turn_.is_over)()) || holds_up_lender() || engine_.has_failure() ||
            baton_.state() == State::abandoned || Clock::now() > end)
            break;
        const TaskWork work = carrier_.step(turn_.take_while_lingering);
        most = std::max(most, work);
        idle = has_received || work >= TaskWork::yielding ? 0 : idle + 1;
    }
    return most;
}

TaskWork Deputy::resume_between_turns() {
    if (!carrier_.needs_step()) return TaskWork::none;
    is_resuming_.store(true, std::memory_order_relaxed);
    const TaskWork work = carrier_.step(Take::nothing);
    is_resuming_.store(false, std::memory_order_relaxed);
    return work;
}

bool Deputy::holds_up_lender() const {
    return baton_.state() == State::lent && engine_.has_messages_for(lender_.load(std::memory_order_relaxed));
}

void Deputy::call_back() {
    if (!baton_.pass(State::lent, State::calling_back)) return;
    while (baton_.state() == State::calling_back) baton_.await_change(State::calling_back, 1h);
}

bool Deputy::stop() {
    if (!baton_.claim(State::idle, State::reserved)) return false;
    const bool is_empty = carrier_.is_empty();
    if (is_empty && thread_.joinable()) {
        baton_.pass(State::reserved, State::stopping);
        engine_.wake();
        thread_.join();
        identity_ = nullptr;
    }
    baton_.reset();
    return is_empty;
}

void carry_until(Engine& engine, Carrier& carrier, Condition done) noexcept {
    while (!done()) {
        try {
            engine.wait_in_place({Activity::tasks}, done);
        } catch (...) {
            if (!engine.is_closed()) engine.fail_job("a thread with suspended tasks", std::current_exception());
            wake_waits_in(engine);
            while (carrier.step(Take::nothing) == TaskWork::done) {
            }
        }
    }
}

}  // namespace tenon::base
