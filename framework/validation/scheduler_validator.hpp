// What mca_validate checks of a scheduler.
#pragma once

#include "framework/stack.hpp"
#include "framework/validation/quarantine.hpp"

#include <tenon/mca/scheduler.h>

#include <chrono>
#include <cstdint>
#include <mutex>
#include <set>
#include <unordered_map>

namespace tenon::framework {

/// Gives the scheduler a stand-in for each task, and follows that from `submit` to its end.
class SchedulerValidator {
public:
    using Table = tenon_scheduler_table;

    SchedulerValidator(const Bound<Table>& below, const Component& component) : below_(below), component_(component) {}

    static Table table();

private:
    using Clock = std::chrono::steady_clock;

    struct StandIn : tenon_task {
        SchedulerValidator* validator = nullptr;
        tenon_task* task = nullptr;
        std::uint64_t number = 0;
    };

    static void run(tenon_task* stand_in);
    tenon_status submit(tenon_task* task);
    tenon_status run_one(const tenon_task_filter* filter);
    tenon_status test_idle();
    tenon_status withdraw(tenon_task* task);

    // The caller of these holds the lock. `dequeue` returns false if the task is not queued.
    bool dequeue(const StandIn& stand_in);
    void retire(StandIn& stand_in);

    const Bound<Table>& below_;
    const Component& component_;

    // Guards the members below. It is never held during a call of the scheduler or of a task.
    std::mutex mutex_;
    Quarantine<StandIn> stand_ins_;
    std::unordered_map<const tenon_task*, StandIn*> queued_;
    std::set<std::uint64_t> waiting_;     // the numbers of the queued tasks
    std::set<std::uint64_t> unfinished_;  // and of those that are queued or running
    std::set<std::uint64_t> submitting_;  // and of those whose `submit` has not returned
    std::uint64_t last_number_ = 0;
    std::uint64_t overlooked_ = 0;  // the oldest queued task when `run_one` last found none
    Clock::duration overlooked_for_{};
    Clock::time_point overlooked_at_;
};

}  // namespace tenon::framework
