#include "base/tasks/await_chain.hpp"

#include "base/p2p/tag_request.hpp"
#include "base/tasks/pool_reference.hpp"
#include "base/tasks/task_job.hpp"
#include "base/tasks/task_pool.hpp"
#include "utils/at_scope_exit.hpp"

#include <tenon/error.hpp>

#include <array>

namespace tenon::base {
namespace {

using Kind = detail::FutureState::Kind;

// A loop on Future::ready reads the clock once in this many tests. It is tight if they take at most this long.
constexpr unsigned tests_between_clocks = 256;
constexpr std::chrono::milliseconds longest_time_for_tests{100};

// The stacks that are too full to run the task which they wait for. Endless recursion would fill all memory with them.
std::atomic<std::size_t> full_stacks = 0;
constexpr std::size_t most_bytes_on_full_stacks = std::size_t{1} << 30;
constexpr std::size_t full_stacks_always_allowed = 16;

}  // namespace

const char* source_of(Kind kind) {
    constexpr std::array sources = {"a coroutine",   "a task",           "a job", "a procedure", "a collective",
                                    "a remote call", "a send or receive"};
    return sources[static_cast<std::size_t>(kind)];
}

bool AwaitChain::must_leave() const noexcept {
    return start_.kind_ == Kind::coroutine && PoolReference::must_leave(pool_);
}

bool AwaitChain::try_run(State& task) {
    return task.kind_ == Kind::task && task.pool_.load(std::memory_order_relaxed) == &pool_ && pool_.try_run(task);
}

// Only one waiter gets what a future awaits. It then stands in as that future's runner, so that the search for cycles
// can go on from other waiters to it. No later future of the chain has other waiters, since `co_await` consumes it.
void AwaitChain::follow(bool must_finish) {
    const utils::AtScopeExit left([this] { stop_standing_in(); });
    while (!start_.ready() && !must_leave()) {
        if (steps_.empty()) stop_standing_in();
        State& end = steps_.empty() ? start_ : *steps_.back();
        if (end.ready()) {
            if (!steps_.empty()) steps_.pop_back();
        } else if (end.awaited_.load(std::memory_order_relaxed) == nullptr) {
            if (try_run(end)) continue;
            !steps_.empty() && end.kind_ >= Kind::collective ? block_and_resume(end) : block_on(end, must_finish);
        } else if (detail::StateReference next{end.awaited_.exchange(nullptr, std::memory_order_acquire)}) {
            if (steps_.empty()) {
                start_.runner_.store(stack_identity(), std::memory_order_release);
                this_thread.followed = &followed_;
            }
            end.kind_ == Kind::job ? run_members(*next) : steps_.push_back(std::move(next));
        }
    }
}

void AwaitChain::stop_standing_in() noexcept {
    const void* own = stack_identity();
    if (!stands_in()) return;
    this_thread.followed = followed_.outer;
    start_.runner_.compare_exchange_strong(own, nullptr);
}

void AwaitChain::run_members(const State& task_group) {
    for (const detail::StateReference& member : static_cast<const TaskGroup&>(task_group).members) {
        if (try_run(*member)) continue;
        steps_.emplace_back().reset(member.get());
        member->retain();
    }
}

// Makes `publish` wake the waits whose key is that state. Returns false if that had been arranged, or it is too late.
bool AwaitChain::watch(State& state) noexcept {
    for (Phase phase = state.phase_; phase == Phase::pending || phase == Phase::awaited;) {
        if (state.phase_.compare_exchange_weak(phase,
                                               phase == Phase::pending ? Phase::watched : Phase::awaited_and_watched))
            return true;
    }
    return false;
}

void AwaitChain::block_on(State& end, bool must_finish) {
    const bool lacks_room = end.kind_ == Kind::task && end.runner_ == nullptr && !pool_.has_room_for_task();
    const std::size_t full = lacks_room ? ++full_stacks : 0;
    const utils::AtScopeExit counted([&] {
        if (lacks_room) --full_stacks;
    });
    if (full > std::max(most_bytes_on_full_stacks / (pool_.stack_size() / 2), full_stacks_always_allowed)) {
        const OutOfMemory error(
            "tasks that wait for each other have filled 1 GiB of stack. Make them coroutines, and "
            "co_await");
        if (pool_.try_drop(end, std::make_exception_ptr(error))) return;
    }
    // A thread of the program polls, and the doorbell is rung for it unless another such thread ends a coroutine.
    const bool needs_key = is_in_task() || this_thread.mutexes != 0 || stands_in() || end.kind_ == Kind::coroutine;
    if (needs_key) watch(end);
    if (auto* const request = end.kind_ == Kind::message ? dynamic_cast<TagRequest*>(&end) : nullptr)
        request->is_waited_for.store(true, std::memory_order_relaxed);
    const bool is_call = end.kind_ == Kind::answer;
    pool_.engine().wait({.activity = is_call ? Activity::call : Activity::future,
                         .must_finish = must_finish || stands_in(),  // the cycle may not need this stack
                         .awaited = is_call ? nullptr : source_of(end.kind_),
                         .key = needs_key ? &end : nullptr,
                         .owner = end.kind_ < Kind::collective ? &end.runner_ : nullptr},
                        [this, &end] { return end.ready() || end.awaited_ != nullptr || must_leave(); });
}

// For communication that a coroutine awaits. If it were resumed through the scheduler, it would change threads.
void AwaitChain::block_and_resume(State& end) {
    Phase phase = end.phase_;
    if ((phase != Phase::awaited && phase != Phase::awaited_and_watched) || !pool_.has_room_for_task() ||
        !end.phase_.compare_exchange_strong(phase, Phase::resumed_by_waiter))
        return block_on(end, false);
    bool is_resumed = false;
    const utils::AtScopeExit handed_back([&] {
        phase = Phase::resumed_by_waiter;
        if (!is_resumed && !end.phase_.compare_exchange_strong(phase, Phase::awaited_and_watched))
            pool_.schedule(*end.resumption_);
    });
    block_on(end, false);
    is_resumed = end.ready();
    if (is_resumed) pool_.resume_here(*end.resumption_);
}

// A future that it meets for the first time shows that the loop gets on.
bool AwaitChain::is_spinning_on(State& state) noexcept {
    ThreadState& thread = this_thread;
    if (++thread.failed_tests % tests_between_clocks != 0) return false;
    const auto now = std::chrono::steady_clock::now();
    const bool is_tight = now - std::exchange(thread.last_timed_test, now) < longest_time_for_tests;
    if (watch(state) || !is_tight) thread.testing_since = now;
    return now - thread.testing_since > longest_wait_without_tasks;
}

}  // namespace tenon::base
