#include "base/tasks/task_job.hpp"

#include "base/tasks/task_pool.hpp"

#include <atomic>
#include <mutex>

namespace tenon::base {
namespace {

/// The state that a job's tasks share. The last task to end runs the finaliser.
class TaskGroupState {
public:
    TaskGroupState(TaskPool& pool, std::unique_ptr<detail::JobTasks> tasks, detail::StateReference finaliser)
        : pool_(pool), tasks_(std::move(tasks)), finaliser_(std::move(finaliser)), unfinished_(tasks_->size()) {}

    void run(std::size_t index) const { tasks_->run(index); }

    void fail(const std::exception_ptr& error, bool is_cancelled) noexcept {
        const std::scoped_lock lock(mutex_);
        if (!error_ || (is_cancelled_ && !is_cancelled)) {
            error_ = error;
            is_cancelled_ = is_cancelled;
        } else if (!is_cancelled) {
            pool_.unobserved_errors().report("a task of a job", error);
        }
    }

    void end(std::size_t tasks) noexcept {
        if (unfinished_.fetch_sub(tasks, std::memory_order_acq_rel) == tasks) conclude();
    }

private:
    // The finaliser is skipped if the job has failed and the pool is shut down, because what it refers to may have been
    // destroyed.
    void conclude() noexcept {
        const detail::StateReference finaliser = std::move(finaliser_);
        if (!pool_.is_shut_down() || !error_) TaskPool::execute(*finaliser);
        tasks_.reset();
        if (error_) TaskPool::give_up(*finaliser, std::exchange(error_, nullptr), is_cancelled_);
        finaliser->stop_awaiting();
        finaliser->finish();
    }

    TaskPool& pool_;
    std::unique_ptr<detail::JobTasks> tasks_;
    detail::StateReference finaliser_;
    std::atomic<std::size_t> unfinished_;
    std::mutex mutex_;  // guards the two members below until the last task ends; taken before UnobservedErrors' mutex
    std::exception_ptr error_;
    bool is_cancelled_ = false;
};

/// One task of a job.
class Member final : public detail::FutureState {
public:
    Member(std::shared_ptr<TaskGroupState> group, std::size_t index) : group_(std::move(group)), index_(index) {}

private:
    void execute() override {
        group_->run(index_);
        group_->end(1);
    }
    void give_up(std::exception_ptr error, bool is_cancelled) noexcept override {
        group_->fail(error, is_cancelled);
        error = nullptr;
        group_->end(1);
    }

    std::shared_ptr<TaskGroupState> group_;
    std::size_t index_;
};

}  // namespace

void submit_job(TaskPool& pool, std::unique_ptr<detail::JobTasks> tasks, detail::FutureState& finaliser) {
    detail::StateReference producer(&finaliser);
    pool.adopt(finaliser, detail::FutureState::Kind::job);
    const std::size_t count = tasks->size();
    const auto group = std::make_shared<TaskGroupState>(pool, std::move(tasks), std::move(producer));
    std::size_t submitted = 0;
    try {
        auto* const task_group = new TaskGroup;
        const detail::StateReference own(task_group);
        TaskPool::await(finaliser, *task_group);
        task_group->members.reserve(count);
        for (; submitted < count; ++submitted)
            pool.submit(*task_group->members.emplace_back(new Member(group, submitted)));
    } catch (...) {
        finaliser.stop_awaiting();
        group->fail(std::current_exception(), false);
    }
    if (submitted < count || count == 0) group->end(count - submitted);
}

}  // namespace tenon::base
