#include "framework/validation/scheduler_validator.hpp"

#include <algorithm>
#include <utility>

namespace tenon::framework {
namespace {

// A worker holds a task between its queue and `run` for a moment. After this long, the task is lost.
constexpr std::chrono::seconds longest_handover{5};

// A longer gap between two calls of `run_one` counts as only this much, since the process may have been stopped.
constexpr std::chrono::milliseconds longest_gap_between_polls{500};

thread_local bool is_inside_submit = false;

}  // namespace

SchedulerValidator::Table SchedulerValidator::table() {
    Table table{};
    table.submit = member<&SchedulerValidator::submit>;
    table.run_one = member<&SchedulerValidator::run_one>;
    table.test_idle = member<&SchedulerValidator::test_idle>;
    table.withdraw = member<&SchedulerValidator::withdraw>;
    return table;
}

bool SchedulerValidator::dequeue(const StandIn& stand_in) {
    if (waiting_.erase(stand_in.number) == 0) return false;
    queued_.erase(stand_in.task);
    return true;
}

void SchedulerValidator::retire(StandIn& stand_in) {
    unfinished_.erase(stand_in.number);
    stand_ins_.retire(stand_in);
}

void SchedulerValidator::run(tenon_task* stand_in) {
    auto& one = *static_cast<StandIn*>(stand_in);
    SchedulerValidator& self = *one.validator;
    if (is_inside_submit)
        self.component_.halt_for("has run a task inside `submit`",
                                 "scheduler.h, submit: queues a task without running it");
    std::unique_lock lock(self.mutex_);
    if (!self.dequeue(one)) {
        self.component_.halt_for("has run a task that had already been run or withdrawn",
                                 "scheduler.h, run: the scheduler calls this once for each `submit`");
    }
    lock.unlock();
    one.task->run(one.task);
    lock.lock();
    self.retire(one);
}

tenon_status SchedulerValidator::submit(tenon_task* task) {
    std::unique_lock lock(mutex_);
    StandIn& stand_in = stand_ins_.take();
    const std::uint64_t number = ++last_number_;
    stand_in = {*task, this, task, number};
    stand_in.run = run;
    queued_[task] = &stand_in;
    for (std::set<std::uint64_t>* numbers : {&waiting_, &unfinished_, &submitting_}) numbers->insert(number);
    lock.unlock();

    const bool was_inside = std::exchange(is_inside_submit, true);
    const tenon_status status = below_.call(&Table::submit, &stand_in);
    is_inside_submit = was_inside;

    lock.lock();
    submitting_.erase(number);
    if (status != TENON_OK && dequeue(stand_in)) retire(stand_in);
    return status;
}

tenon_status SchedulerValidator::run_one(const tenon_task_filter* filter) {
    const tenon_status status = below_.call(&Table::run_one, filter);
    if (status != TENON_RETRY) return status;
    const std::scoped_lock lock(mutex_);
    if (waiting_.empty()) return status;
    const Clock::time_point now = Clock::now();
    overlooked_for_ += std::min<Clock::duration>(now - std::exchange(overlooked_at_, now), longest_gap_between_polls);
    if (std::exchange(overlooked_, *waiting_.begin()) != *waiting_.begin()) overlooked_for_ = {};
    if (overlooked_for_ > longest_handover) {
        component_.halt_for("has lost a task: it does not begin, and `run_one` finds none",
                            "scheduler.h, run_one: runs one queued task, or returns TENON_RETRY if none is queued");
    }
    return status;
}

tenon_status SchedulerValidator::test_idle() {
    std::unique_lock lock(mutex_);
    const std::uint64_t first_in_doubt = submitting_.empty() ? last_number_ + 1 : *submitting_.begin();
    lock.unlock();
    const tenon_status status = below_.call(&Table::test_idle);
    lock.lock();
    if (status == TENON_OK && !unfinished_.empty() && *unfinished_.begin() < first_in_doubt) {
        component_.halt_for("has said that it is idle while a task was unfinished",
                            "scheduler.h, test_idle: returns TENON_OK if no task is queued or running");
    }
    return status;
}

tenon_status SchedulerValidator::withdraw(tenon_task* task) {
    std::unique_lock lock(mutex_);
    const auto found = queued_.find(task);
    if (found == queued_.end()) return TENON_DECLINED;
    StandIn& stand_in = *found->second;
    lock.unlock();
    const tenon_status status = below_.call(&Table::withdraw, &stand_in);
    if (status != TENON_OK) return status;
    lock.lock();
    if (!dequeue(stand_in)) {
        component_.halt_for("has given back a task that had begun",
                            "scheduler.h, withdraw: returns TENON_OK if the task was still queued");
    }
    retire(stand_in);
    return status;
}

}  // namespace tenon::framework
