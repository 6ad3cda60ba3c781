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

// The two sides share a CPU, so neither spins. A yield hands the CPU over in half the time that a wake-up takes.
constexpr WaitPolicy handover_policy{.spin = {}, .yield = 30us};

// A turn saves its successors' switches by going on for a while. It is short if only the lender can tell that its wait
// has ended. The long one still lets the lender make its periodic checks.
struct Lingering {
    std::chrono::microseconds longest;
    unsigned most_idle_polls;
};
constexpr Lingering short_lingering{50us, 32};
constexpr Lingering long_lingering{1ms, 1024};

// Mutexes and condition variables sleep on futexes that are private to the process. Tenon's doorbells are not.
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

bool Deputy::change_state(State from, State to) noexcept {
    if (!state_.compare_exchange_strong(from, to)) return false;
    doorbell_.ring();
    return true;
}

std::optional<TaskWork> Deputy::lend(const Turn& turn) {
    State idle = State::idle;
    const bool is_reserved = state_.compare_exchange_strong(idle, State::reserved);
    if (!is_reserved || (turn.first != nullptr && carrier_.holds_task()) || !start_thread()) [[unlikely]] {
        if (is_reserved) state_ = State::idle;
        if (turn.first != nullptr) source_.put_back(*turn.first);
        return std::nullopt;
    }
    turn_ = turn;
    if (options_.home != nullptr) {
        watch_own_stack();
        const utils::Override carrier(this_thread.carrier, &carrier_);
        const TaskWork work = take_turn();
        state_.store(State::idle, std::memory_order_release);
        return work;
    }
    engine_.end_streams();  // the tasks' messages must not overtake those that the lender has sent
    lender_.store(thread_identity(), std::memory_order_relaxed);
    change_state(State::reserved, State::lent);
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
    const std::chrono::nanoseconds longest_sleep = patience ? 1ms : options_.resumes_alone ? 10ms : 1s;
    for (Waiter waiter(doorbell_, handover_policy); state_ != State::finished; waiter.pause(longest_sleep)) {
        if (state_ == State::calling_back) {
            run_handlers();
            change_state(State::calling_back, State::lent);
            waiter.restart();
        } else if (options_.resumes_alone && !patience && waiter.sleeping()) {
            // The task may be waiting for a lock whose holder, on a worker, needs this thread's handlers.
            if (run_handlers()) waiter.restart();
        } else if (patience && waiter.sleeping()) {
            const Clock::time_point now = Clock::now();
            if (!sleeps_on_lock(id_)) last_awake = now;
            if ((now - last_awake > 10ms || now - start > *patience) && change_state(State::lent, State::abandoned))
                return std::nullopt;
        }
    }
    const TaskWork work = work_;
    state_.store(State::idle, std::memory_order_release);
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
        const auto has_nothing_to_resume = [this] { return is_wanted() || carrier_.is_empty(); };
        if (options_.resumes_alone) carry_until(engine_, carrier_, Condition(has_nothing_to_resume));
        engine_.end_streams();
        for (Waiter waiter(doorbell_, handover_policy); !is_wanted(); waiter.pause(1h)) {
            if (state_ == State::stopping) return;
        }
        this_thread.lender = lender_.load(std::memory_order_relaxed);
        work_ = take_turn();
        if (!change_state(State::lent, State::finished)) {
            state_ = State::idle;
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
            state_ == State::abandoned || Clock::now() > end)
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
    return state_ == State::lent && engine_.has_messages_for(lender_.load(std::memory_order_relaxed));
}

void Deputy::call_back() {
    if (!change_state(State::lent, State::calling_back)) return;
    for (Waiter waiter(doorbell_, handover_policy); state_ == State::calling_back;) waiter.pause(1s);
}

bool Deputy::stop() {
    if (!change_state(State::idle, State::reserved)) return false;
    const bool is_empty = carrier_.is_empty();
    if (is_empty && thread_.joinable()) {
        change_state(State::reserved, State::stopping);
        engine_.wake();
        thread_.join();
        identity_ = nullptr;
    }
    state_ = State::idle;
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
