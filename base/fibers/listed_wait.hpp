#pragma once

#include "base/progress/hooks.hpp"
#include "base/progress/thread_state.hpp"

#include <boost/intrusive/list_hook.hpp>

#include <atomic>

namespace tenon::base {

class Engine;

/// The calling stack's entry in the table of wait_table.hpp, for as long as this object lives.
class ListedWait {
public:
    /// If `carrier` is not null, waking the wait makes the calling fiber ready there. A wait with a key is left out if
    /// it is `done` already, and throws UsageError if it would close a cycle. Any thread may then call `done`, under
    /// the table's lock.
    ListedWait(const Engine& engine, const Wait& what, Condition done, Carrier* carrier);
    ListedWait(const ListedWait&) = delete;
    ListedWait& operator=(const ListedWait&) = delete;
    ~ListedWait();

    [[nodiscard]] bool is_listed() const noexcept { return is_listed_; }
    [[nodiscard]] bool is_woken() const noexcept { return is_woken_.load(std::memory_order_acquire); }

private:
    friend class WaitTable;
    using Hook = boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

    const Engine& engine_;
    const Wait& what_;
    Condition done_;
    Carrier* carrier_;
    Fiber* fiber_ = this_thread.fiber;
    const void* stack_ = stack_identity();
    const RunningTask* task_ = this_thread.task;
    const FollowedFuture* followed_ = this_thread.followed;
    bool holds_mutex_ = this_thread.mutexes != 0;
    bool is_listed_ = false;
    std::atomic<bool> is_woken_ = false;
    Hook by_key_;
    Hook by_stack_;
};

}  // namespace tenon::base
