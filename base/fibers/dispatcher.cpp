#include "base/fibers/dispatcher.hpp"

#include "base/fibers/listed_wait.hpp"
#include "base/fibers/stack_guard.hpp"
#include "base/fibers/wait_table.hpp"
#include "base/progress/engine.hpp"
#include "utils/at_scope_exit.hpp"
#include "utils/override.hpp"

#include <tenon/error.hpp>

#include <sched.h>

#include <algorithm>
#include <cerrno>

namespace tenon::base {
namespace {

// How long a failure waits for the suspended tasks to unwind, before it is thrown to the code that they may refer to.
constexpr std::chrono::milliseconds longest_interruption{100};

Take take_of(const HelpRequest& request) { return request.begins_tasks ? Take::anything : Take::nothing; }

}  // namespace

Dispatcher::Dispatcher(Engine& engine, TaskSource& source, const Options& options)
    : engine_(engine),
      source_(source),
      has_workers_(options.workers > 1),
      keeps_order_(options.keeps_order),
      fibers_(options.stack_size, options.stack_limit, options.workers),
      deputies_{Deputy(engine, source, fibers_,
                       {.resumes_alone = has_workers_,
                        .home = options.uses_creator ? thread_identity() : nullptr,
                        .on_start = has_workers_ ? options.bind_as_first_worker : nullptr}),
                Deputy(engine, source, fibers_, {.resumes_alone = has_workers_})} {
    engine.attach(*this);
}

void Dispatcher::run_on_worker(tenon_task& task) noexcept {
    if (this_thread.errno_address == nullptr) [[unlikely]]
        watch_own_stack();
    Carrier carrier(source_, fibers_);
    const utils::Override own(this_thread.carrier, &carrier);
    carrier.start(task);
    const auto is_empty = [&] { return carrier.is_empty(); };
    if (!is_empty()) carry_until(engine_, carrier, Condition(is_empty));
}

Deputy* Dispatcher::deputy_of(const Carrier* carrier) noexcept {
    auto* const found = std::ranges::find(deputies_, carrier, [](const Deputy& one) { return &one.carrier(); });
    return found == deputies_.end() ? nullptr : found;
}

TaskWork Dispatcher::help(const HelpRequest& request) {
    if (Carrier* const carrier = own_carrier()) {
        if (this_thread.fiber != nullptr) {
            const utils::Override kept_errno(errno, errno);
            return carrier->yield() ? TaskWork::done : TaskWork::none;
        }
        Deputy* const deputy = deputy_of(carrier);
        return deputy == nullptr ? carrier->step(take_of(request)) : deputy->resume_between_turns();
    }

    if (this_thread.fiber == nullptr || this_thread.carrier == nullptr) [[likely]]
        return help_through_deputy(request);
    // It is a task of another Runtime. No thread would advance this one for it, so it waits in place, but takes turns.
    const utils::Override kept_errno(errno, errno);
    this_thread.carrier->yield();
    return std::max(TaskWork::polling, help_through_deputy(request));
}

TaskWork Dispatcher::help_through_deputy(const HelpRequest& request) {
    const bool has_first = deputies_.front().serves_caller();
    Deputy& deputy = has_first ? deputies_.front() : deputies_.back();
    TaskWork work = TaskWork::none;
    if (has_first && deputies_.back().needs_turn()) [[unlikely]] {
        HelpRequest only_resume = request;
        only_resume.begins_tasks = false;
        work = lend(deputies_.back(), nullptr, only_resume, false);
        if (work == TaskWork::done) return work;
    }
    if (!deputy.is_free() || !deputy.serves_caller()) return work;
    const bool has_calls = source_.has_calls();
    if (deputy.needs_turn() || (has_calls && deputy.carrier().holds_task()))
        return std::max(work, lend(deputy, nullptr, request, has_calls));
    // The workers may take the tasks, or the wait may end, in less time than the switch to the deputy would take.
    if ((has_workers_ && request.has_just_begun) || deputy.carrier().holds_task()) return work;
    tenon_task* const first = source_.take(take_of(request));
    return first == nullptr ? work : std::max(work, lend(deputy, first, request, has_calls));
}

TaskWork Dispatcher::lend(Deputy& deputy, tenon_task* first, const HelpRequest& request, bool has_calls) {
    const utils::Override kept_errno(errno, errno);
    const Condition* const is_over = request.patience ? nullptr : request.is_over;
    Take after_first = request.begins_tasks && has_calls ? Take::calls : Take::nothing;  // as much as `poll` may
    if (request.begins_tasks && request.is_wait && (is_over != nullptr || !keeps_order_)) after_first = Take::anything;
    return deputy
        .lend({.first = first,
               .take = take_of(request),
               .take_while_lingering = after_first,
               .is_over = is_over,
               .patience = request.patience})
        .value_or(TaskWork::none);
}

void Dispatcher::wait(const Wait& what, Condition done) {
    const utils::Override kept_errno(errno, errno);
    Carrier* const carrier = this_thread.fiber == nullptr || this_thread.in_handler ? nullptr : own_carrier();
    if (carrier == nullptr) {
        do {
            const ListedWait listed(engine_, what, done, nullptr);
            engine_.wait_in_place(what, [&] { return listed.is_woken() || done(); });
        } while (what.key != nullptr && !done());
        return;
    }

    const Trace::Span span(engine_.trace(), Trace::Category::wait, name_of(what.activity));
    ++suspended_;
    const utils::AtScopeExit ended([&] {
        --suspended_;
        carrier->note_progress();
    });
    throw_if_ending(what);
    if (what.key == nullptr) {
        const ListedWait listed(engine_, what, done, nullptr);
        do {
            carrier->defer();
            throw_if_ending(what);
        } while (!done());
        return;
    }
    do {
        if (const ListedWait listed(engine_, what, done, carrier); listed.is_listed()) carrier->park();
        throw_if_ending(what);
    } while (!done());
}

// This comes before the test of a wait's condition. The Runtime ends early only if an exception is unwinding past it,
// so what the condition and the rest of the task refer to may be gone.
void Dispatcher::throw_if_ending(const Wait& what) {
    if (is_ending_.load(std::memory_order_relaxed)) [[unlikely]]
        throw Cancelled("the task was cancelled in a wait, because the Runtime is ending");
    if (engine_.has_failure()) [[unlikely]]
        engine_.throw_if_failed(what);
}

// Once is enough, since no wait suspends a task after that.
void Dispatcher::interrupt_waits() noexcept {
    if (own_carrier() != nullptr || has_interrupted_.exchange(true)) return;  // for the first, see `carry_until`
    wake_waits_in(engine_);
    const auto end = std::chrono::steady_clock::now() + longest_interruption;
    while (suspended_ != 0 && std::chrono::steady_clock::now() < end) {
        if (help({.begins_tasks = false, .patience = longest_interruption}) != TaskWork::done) ::sched_yield();
    }
}

// The caller must not run the calls itself, since it may hold a mutex that their function takes.
bool Dispatcher::serve_calls_elsewhere() {
    Deputy& deputy = deputies_.back();
    if (!deputy.is_free() || !deputy.serves_caller()) return false;
    if (!source_.has_calls() && !deputy.needs_turn()) return true;
    return deputy.lend({.take = Take::calls, .take_while_lingering = Take::calls, .patience = longest_lending_by_send})
        .has_value();
}

bool Dispatcher::holds_up_handlers() const {
    return std::ranges::any_of(deputies_, [](const Deputy& one) {
        return &one.carrier() == this_thread.carrier ? one.holds_up_lender() : one.is_free() && one.has_due_handlers();
    });
}

void Dispatcher::let_handlers_run() {
    for (Deputy& one : deputies_) {
        if (&one.carrier() == this_thread.carrier) {
            one.call_back();
        } else if (one.has_due_handlers()) {
            one.lend({.runs_tasks = false});
        }
    }
}

bool Dispatcher::stop_deputies() {
    const bool has_first_stopped = deputies_.front().stop();
    return deputies_.back().stop() && has_first_stopped;
}

}  // namespace tenon::base
