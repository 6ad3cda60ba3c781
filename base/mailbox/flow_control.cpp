#include "base/mailbox/flow_control.hpp"

#include "base/mailbox/send_queue.hpp"

#include <algorithm>
#include <utility>

namespace tenon::base {
namespace {

constexpr std::size_t windows_to_pause = 4;
constexpr std::size_t windows_to_stop = 16;

constexpr std::chrono::microseconds first_probe_interval{500};
constexpr std::chrono::milliseconds longest_probe_interval{50};

// Queued calls may be unable to begin until a paused caller goes on: a serial procedure may wait for it, or all threads
// for a mutex that it holds. Often only time shows that.
constexpr std::chrono::milliseconds longest_standstill{500};

}  // namespace

// Each paused sender may have a window in flight, and that alone is no reason to stop it.
[[gnu::noinline]] void FlowControl::grant(int rank, std::uint64_t amount) {
    const std::scoped_lock lock(mutex_);
    const std::size_t load = excess();
    const std::size_t bound = (windows_to_stop + 2 * paused_.size()) * context_.window;
    if (load + allowance_ > 2 * bound && (is_in_cycle_ || allowance_ != 0)) {
        context_.engine.warn_once_on_node(
            NodeControlBlock::Warning::mailbox_window,
            "relayed messages or queued calls take more memory than mailbox_window allows. They are kept anyway, "
            "because their senders wait for each other, and the job could otherwise deadlock.");
    }
    if (load <= windows_to_pause * context_.window && !paused_.contains(rank)) {
        is_in_cycle_ &= load > context_.window;
        return send(rank, amount, Pause::none);
    }
    Pause& pause = paused_[rank];
    pause = std::max(pause, load > bound && !is_in_cycle_ ? Pause::everything : Pause::callers);
    if (!is_congested_.exchange(true)) {
        probe_interval_ = first_probe_interval;
        still_since_ = Clock::now();
        context_.congested.add(shared_from_this());
        context_.engine.request_tick();
    }
    send(rank, amount, pause);
}

void FlowControl::review() {
    const std::scoped_lock lock(mutex_);
    if (excess() <= context_.window) {
        is_in_cycle_ = false;
        return resume_all();
    }
    const Clock::time_point now = Clock::now();
    const bool is_at_standstill = is_at_standstill_.exchange(false, std::memory_order_relaxed);
    if (calls_ > context_.window && (is_at_standstill || now - still_since_ > longest_standstill)) {
        allowance_ += backlog_ + calls_;
        return resume_all();
    }
    if (now < next_probe_) return;
    next_probe_ = now + probe_interval_;
    if (!has_stopped_any()) return;
    probe_interval_ = std::min<Clock::duration>(2 * probe_interval_, longest_probe_interval);
    look_for_cycle();
}

void FlowControl::on_probe(const CycleProbe& probe) {
    const std::scoped_lock lock(mutex_);
    if (!has_stopped_any()) return;
    if (probe.origin == self_) return break_cycle();
    if (probe.origin < self_ || std::exchange(probes_seen_[probe.origin], probe.number) == probe.number) return;
    for (const MailboxAddress& next : stopped_by()) send(next, probe);
}

std::size_t FlowControl::excess() {
    if (has_begun_call_.exchange(false, std::memory_order_relaxed)) {
        allowance_ = 0;
        if (is_congested()) still_since_ = Clock::now();
    }
    const std::size_t load = backlog_ + calls_;
    return load - std::min(load, allowance_);
}

bool FlowControl::has_stopped_any() const {
    return std::ranges::any_of(paused_, [](const auto& one) { return one.second == Pause::everything; });
}

// The mailboxes that have stopped messages which this one has relayed.
std::vector<MailboxAddress> FlowControl::stopped_by() const {
    std::vector<MailboxAddress> stoppers;
    for (SendQueue* queue : context_.stalled_queues.copy()) {
        const std::scoped_lock lock(queue->lock());
        if (queue->holds_up(*this)) stoppers.push_back(queue->destination());
    }
    return stoppers;
}

// Two ranks that have stopped each other in the same mailbox need no probe. That spares an all-to-all pattern a flood
// of them.
void FlowControl::look_for_cycle() {
    const std::vector<MailboxAddress> stoppers = stopped_by();
    const auto is_stopped_here = [this](const MailboxAddress& other) {
        const auto found = paused_.find(static_cast<int>(other.rank));
        return other.mailbox == self_.mailbox && found != paused_.end() && found->second == Pause::everything;
    };
    if (std::ranges::any_of(stoppers, is_stopped_here)) return break_cycle();
    ++probes_sent_;
    for (const MailboxAddress& next : stoppers) send(next, {self_, probes_sent_});
}

void FlowControl::break_cycle() {
    is_in_cycle_ = true;
    for (auto& [rank, pause] : paused_) {
        if (std::exchange(pause, Pause::callers) == Pause::everything) send(rank, 0, pause);
    }
}

void FlowControl::resume_all() {
    for (const auto& [rank, pause] : std::exchange(paused_, {})) send(rank, 0, Pause::none);
    probes_seen_.clear();
    is_congested_ = false;
    context_.congested.remove(shared_from_this());
}

void FlowControl::send(int rank, std::uint64_t amount, Pause pause) const {
    context_.am_dispatcher.send(rank, {PacketKind::credit, 0, self_.mailbox},
                                utils::bytes_of(Credit{amount, static_cast<std::uint64_t>(pause)}));
}

void FlowControl::send(const MailboxAddress& to, const CycleProbe& probe) const {
    context_.am_dispatcher.send(static_cast<int>(to.rank), {PacketKind::cycle_probe, 0, to.mailbox},
                                utils::bytes_of(probe));
}

}  // namespace tenon::base
