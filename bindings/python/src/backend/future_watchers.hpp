#pragma once

#include "backend/work.hpp"

#include <condition_variable>
#include <mutex>
#include <vector>

namespace tenon::python {

/// The threads that advance a group's works which have futures, and run those futures' callbacks.
///
/// One thread at a time, the leader, waits for the next work to end. It then stops leading, and publishes that work. A
/// callback may itself wait for a future, as PowerSGD's do. So if callbacks keep all threads for some milliseconds,
/// another thread takes the lead. Short callbacks run one after another, in the order in which their works have ended.
class FutureWatchers {
public:
    /// Returns false after `stop`, when the work is settled already.
    bool watch(c10::intrusive_ptr<Work> work);

    /// Call it once all works are settled. The threads publish them and end. If `waits`, it returns only then, except
    /// for the calling thread's own callback.
    void stop(bool waits);

    /// Whether the caller is a thread of any FutureWatchers.
    [[nodiscard]] static bool is_own_thread() noexcept;

private:
    using Works = std::vector<c10::intrusive_ptr<Work>>;

    void serve(Group& group);
    bool await_lead(std::unique_lock<std::mutex>& lock);
    void summon(const std::shared_ptr<Group>& group);
    c10::intrusive_ptr<Work> await_any(Group& group, const Works& works, unsigned additions) const;

    std::atomic<unsigned> additions_ = 0;  // counts the calls of `watch`, so that the leader notices one

    std::mutex mutex_;  // guards the members below; no other lock is taken under it
    std::condition_variable changed_;
    Works works_;
    int threads_ = 0;
    int idle_ = 0;  // the threads that neither lead nor publish
    int publishing_ = 0;
    Clock::time_point last_published_at_;  // when a thread last began to publish
    bool has_leader_ = false;
    bool is_stopping_ = false;
};

}  // namespace tenon::python
