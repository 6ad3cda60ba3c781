#pragma once

#include "utils/spin_lock.hpp"

#include <tenon/mca/adapter.hpp>

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <future>
#include <string>

namespace tenon::network {

/// Runs the connect timeouts of a transport's connections, and reports the transport's first failure to the host. Any
/// thread may call it, except where noted.
class ConnectionMonitor {
public:
    explicit ConnectionMonitor(mca::Host host);

    /// Starts the connect timeout of one connection. It runs until `is_answered`, and starts again whenever either rank
    /// has been stopped, by a signal or a debugger. `both_ends` begins the error message.
    void await(int rank, std::string both_ends, std::function<bool()> is_answered);

    /// These record a failure, for `check` to report. Only the first is kept. A connection also breaks when its rank
    /// dies, so `fail` leaves the host or the launcher a second to name that rank first. `fail_now` is for a cause that
    /// is certain. `rank` is -1 if no peer is to blame.
    void fail(int rank, std::string reason) noexcept;
    void fail_now(int rank, std::string reason) noexcept { record(rank, std::move(reason), {}); }
    [[nodiscard]] bool has_failed() const { return has_failed_.load(std::memory_order_acquire); }

    /// For the polling thread. Checks the timeouts, and reports a recorded failure to the host once its delay has
    /// passed. Returns true from then on.
    bool check() { return (has_awaited_ || has_failed()) && check_deadlines(); }

    /// For the polling thread. Waits until the host has answered the query whether a rank is stopped, if there is one.
    void await_query() const noexcept {
        if (may_be_stopped_.valid()) may_be_stopped_.wait();
    }

private:
    using Clock = std::chrono::steady_clock;

    /// A connection whose timeout is running.
    struct Awaited {
        int rank;
        std::string both_ends;
        std::function<bool()> is_answered;
        Clock::time_point next_check;
        int checks_while_running = 0;  // consecutive checks that found neither rank stopped
    };

    bool check_deadlines();
    Awaited* first_awaited();
    void begin_check(Awaited& first);
    void end_check(Awaited& first, bool may_be_stopped);
    void record(int rank, std::string reason, Clock::time_point report_at) noexcept;

    mca::Host host_;
    std::chrono::nanoseconds timeout_;
    std::atomic<bool> has_awaited_ = false;  // written under `lock_`
    std::atomic<bool> has_failed_ = false;   // its release publishes the failure, which then never changes

    // Guards `awaited_`, and recording the failure. No lock is taken under it.
    utils::SpinLock lock_;
    std::deque<Awaited> awaited_;  // only the polling thread removes or changes an element

    std::string failure_reason_;
    Clock::time_point report_at_;
    int lost_rank_ = -1;

    // Only the polling thread uses these.
    bool has_reported_ = false;
    std::future<bool> may_be_stopped_;  // valid while the first of `awaited_` is being checked
};

}  // namespace tenon::network
