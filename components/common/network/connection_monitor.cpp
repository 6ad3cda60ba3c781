#include "components/common/network/connection_monitor.hpp"

#include "utils/quiet_thread.hpp"

#include <mutex>
#include <string>
#include <utility>

namespace tenon::network {
namespace {

constexpr std::chrono::seconds failure_report_delay{1};

// The connect timeout is divided into this many checks. A silent rank counts as unreachable when that many consecutive
// checks have not found it stopped.
constexpr int checks_per_timeout = 4;

// The host polls at least ten times a second, so a check that is later than this shows that this rank was stopped.
constexpr std::chrono::seconds longest_delay_while_running{2};

}  // namespace

ConnectionMonitor::ConnectionMonitor(mca::Host host)
    : host_(host), timeout_(host.parameter("transport_connect_timeout").integer) {}

void ConnectionMonitor::await(int rank, std::string both_ends, std::function<bool()> is_answered) {
    const std::scoped_lock lock(lock_);
    awaited_.push_back(
        {rank, std::move(both_ends), std::move(is_answered), Clock::now() + timeout_ / checks_per_timeout});
    has_awaited_ = true;
}

void ConnectionMonitor::fail(int rank, std::string reason) noexcept {
    record(rank, std::move(reason), Clock::now() + failure_report_delay);
}

void ConnectionMonitor::record(int rank, std::string reason, Clock::time_point report_at) noexcept {
    const std::scoped_lock lock(lock_);
    if (has_failed()) return;
    failure_reason_ = std::move(reason);
    lost_rank_ = rank;
    report_at_ = report_at;
    has_failed_.store(true, std::memory_order_release);
}

bool ConnectionMonitor::check_deadlines() {
    if (Awaited* const first = has_failed() ? nullptr : first_awaited()) {
        if (!may_be_stopped_.valid()) {
            if (Clock::now() > first->next_check) begin_check(*first);
        } else if (may_be_stopped_.wait_for(std::chrono::seconds(0)) != std::future_status::timeout) {
            end_check(*first, may_be_stopped_.get());
        }
    }
    if (!has_failed() || Clock::now() <= report_at_) return false;
    if (!std::exchange(has_reported_, true)) host_.lose_peer(lost_rank_, failure_reason_);
    return true;
}

// Drops the connections at the front that have been answered, unless the first is being checked. Returns null if none
// is left.
ConnectionMonitor::Awaited* ConnectionMonitor::first_awaited() {
    const std::scoped_lock lock(lock_);
    while (!may_be_stopped_.valid() && !awaited_.empty() && awaited_.front().is_answered()) awaited_.pop_front();
    if (!awaited_.empty()) return &awaited_.front();
    has_awaited_ = false;
    return nullptr;
}

// The host's answer may take seconds, and no rank's packets are received while the polling thread waits. So a thread of
// its own asks. If none can be started, the polling thread asks in `get`.
void ConnectionMonitor::begin_check(Awaited& first) {
    if (Clock::now() > first.next_check + longest_delay_while_running) first.checks_while_running = 0;
    const auto ask = [host = host_.table(), rank = first.rank] {
        return TENON_HAS_ENTRY(host, may_be_stopped) && host->may_be_stopped(host, rank) != 0;
    };
    const utils::SignalsBlocked blocked;
    may_be_stopped_ = std::async(std::launch::async | std::launch::deferred, ask);
}

// A stopped rank moves to the back of the queue, so that it does not delay the detection of an unreachable one.
void ConnectionMonitor::end_check(Awaited& first, bool may_be_stopped) {
    if (first.is_answered()) return;
    first.next_check = Clock::now() + timeout_ / checks_per_timeout;
    if (may_be_stopped) {
        first.checks_while_running = 0;
        const std::scoped_lock lock(lock_);
        awaited_.push_back(std::move(first));
        awaited_.pop_front();
    } else if (++first.checks_while_running == checks_per_timeout) {
        fail_now(first.rank, first.both_ends + ": no answer within transport_connect_timeout (" +
                                 host_.parameter("transport_connect_timeout").text +
                                 "). Check the firewall, or choose another network with transport_if_include");
    }
}

}  // namespace tenon::network
