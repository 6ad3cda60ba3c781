// The conformance cases of scheduler components. This file has those that run in a job.
#include "tools/check/cases/bare_pool.hpp"
#include "tools/check/scheduler_checks.hpp"

namespace tenon::check {
namespace {

template <std::string (*check)(Runtime&)>
std::string through_the_runtime(InJob& job) {
    job.require_use();
    return check(job.runtime);
}

}  // namespace

Cases scheduler_cases() {
    const Cases in_jobs = {
        {"nested_tasks", "scheduler.h, submit and run: a task is queued, and then run once for each submit",
         through_the_runtime<check_each_task_runs_once>},
        {"tasks_that_block", "scheduler.h, run: it may call run_one, which finds any task that is queued",
         through_the_runtime<check_tasks_that_block>},
        {"tasks_that_communicate", "scheduler.h: any thread may call any entry, concurrently",
         through_the_runtime<check_all_at_once>},
    };
    Cases cases;
    for (const Cases& part : {bare::queue_cases(), bare::thread_cases(), bare::optional_entry_cases(), in_jobs})
        cases.insert(cases.end(), part.begin(), part.end());
    return cases;
}

}  // namespace tenon::check
