#include "backend/future_watchers.hpp"

#include <pthread.h>

#include <thread>

namespace tenon::python {
namespace {

constexpr std::chrono::milliseconds time_for_callbacks{5};

thread_local const FutureWatchers* own_watchers = nullptr;

}  // namespace

bool FutureWatchers::watch(c10::intrusive_ptr<Work> work) {
    const std::shared_ptr<Group> group = work->group;
    std::unique_lock lock(mutex_);
    if (is_stopping_) return false;
    summon(group);
    works_.push_back(std::move(work));
    ++additions_;
    const bool has_leader = has_leader_;
    lock.unlock();
    has_leader ? Binding::wake(group->team) : changed_.notify_one();
    return true;
}

void FutureWatchers::stop(bool waits) {
    std::unique_lock lock(mutex_);
    is_stopping_ = true;
    changed_.notify_all();
    if (waits) changed_.wait(lock, [this] { return threads_ == (own_watchers == this ? 1 : 0); });
}

bool FutureWatchers::is_own_thread() noexcept { return own_watchers != nullptr; }

// Makes sure that some thread leads, or is free to.
void FutureWatchers::summon(const std::shared_ptr<Group>& group) {
    if (has_leader_ || idle_ != 0) return;
    std::thread([this, group] { serve(*group); }).detach();
    ++threads_;
    ++idle_;
}

void FutureWatchers::serve(Group& group) {
    ::pthread_setname_np(::pthread_self(), "tenon-futures");
    own_watchers = this;
    std::unique_lock lock(mutex_);
    while (await_lead(lock)) {
        --idle_;
        has_leader_ = true;
        Works works = works_;
        const unsigned additions = additions_;
        lock.unlock();
        c10::intrusive_ptr<Work> ended = await_any(group, works, additions);
        works.clear();
        lock.lock();
        has_leader_ = false;
        if (ended) {
            std::erase(works_, ended);
            ++publishing_;
            last_published_at_ = Clock::now();
            if (!works_.empty()) {
                summon(ended->group);
                changed_.notify_one();
            }
            lock.unlock();
            ended->publish();
            ended.reset();
            lock.lock();
            --publishing_;
        }
        ++idle_;
    }
    --idle_;
    --threads_;
    changed_.notify_all();
}

// Returns false when the thread should end.
bool FutureWatchers::await_lead(std::unique_lock<std::mutex>& lock) {
    for (;;) {
        if (works_.empty() && is_stopping_) return false;
        if (works_.empty() || has_leader_) {
            changed_.wait(lock);
        } else if (publishing_ == 0 || Clock::now() >= last_published_at_ + time_for_callbacks) {
            return true;
        } else {
            changed_.wait_until(lock, last_published_at_ + time_for_callbacks);
        }
    }
}

// Returns a work that is settled, or null if `watch` has added one first.
c10::intrusive_ptr<Work> FutureWatchers::await_any(Group& group, const Works& works, unsigned additions) const {
    const auto has_ended = [](const auto& work) { return work->operation->is_settled || work->operation->is_done(); };
    const auto is_overdue = [&](const auto& work) { return group.is_overdue(*work->operation); };
    const auto has_news = [&] { return additions_ != additions || std::ranges::any_of(works, has_ended); };
    try {
        CallScope scope(*group.session);
        scope.limit([&](Clock::duration /*waited*/) { return std::ranges::any_of(works, is_overdue); });
        scope.run([&] { Binding::wait(group.team, detail::FunctionRef<bool()>(has_news), "a process group's work"); });
    } catch (const TimedOut&) {
        if (const auto late = std::ranges::find_if(works, is_overdue); late != works.end())
            group.time_out((*late)->operation);
    } catch (const std::exception&) {
        group.settle(works.front()->operation, current_error_for_torch());
    }
    const auto ended = std::ranges::find_if(works, has_ended);
    if (ended == works.end()) return nullptr;
    group.settle_finished(false);
    group.settle((*ended)->operation);
    return *ended;
}

}  // namespace tenon::python
