// The receiver's side of a mailbox's flow control.
//
//   sender <-- credit (amount handled, pause) --- receiver, after each quarter of `window`
//
// Credit bounds the messages that have not been handled. But a handler's sends never block, so a handler that relays
// messages to a slow rank builds up a backlog, and so do RPCs that arrive faster than they run. That memory is the
// mailbox's "load". As it grows, the credit asks the senders to pause:
//
//   above 4 windows    Pause::callers     sends from outside handlers and procedures block
//   above 16 windows   Pause::everything  no message leaves, so a relaying sender's own load grows, and it pauses the
//                                         ranks before it
//   down to 1 window   Pause::none
//
// Mailboxes that have stopped each other in a cycle would deadlock. They find that out by edge chasing (Chandy, Misra
// and Haas, TOCS 1983):
//
//   a stopped mailbox --- cycle_probe (its rank and id) ---> each mailbox that has stopped its relayed messages
//
// A stopped mailbox passes on the probes of higher ones. One that gets its own probe back goes down to Pause::callers,
// and lets its load exceed the bound.
#pragma once

#include "base/mailbox/mailbox_context.hpp"

#include <atomic>
#include <chrono>
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace tenon::base {

enum class Pause : std::uint8_t { none, callers, everything };

/// The payload of a credit packet.
struct Credit {
    std::uint64_t amount;
    std::uint64_t pause;
};

/// One mailbox on one rank of the world.
struct MailboxAddress {
    auto operator<=>(const MailboxAddress&) const = default;

    std::int64_t rank;
    std::uint64_t mailbox;
};

struct CycleProbe {
    MailboxAddress origin;
    std::uint64_t number;  ///< rises with each probe of that origin
};

/// Any thread may call it. Ranks are the world's.
class FlowControl : public std::enable_shared_from_this<FlowControl> {
public:
    FlowControl(MailboxContext& context, std::uint64_t mailbox) : context_(context), self_{context.rank, mailbox} {}

    /// These count the copies of relayed messages in this rank's send queues.
    void add_backlog(std::size_t bytes) noexcept { backlog_ += bytes; }
    void remove_backlog(std::size_t bytes) noexcept { backlog_ -= bytes; }

    /// These count the RPCs that have arrived and not begun.
    void add_call(std::size_t bytes) noexcept { calls_ += bytes; }
    void remove_call(std::size_t bytes) noexcept {
        calls_ -= bytes;
        has_begun_call_.store(true, std::memory_order_relaxed);
    }

    /// Says that no call can begin until a paused sender goes on.
    void note_standstill() noexcept { is_at_standstill_.store(true, std::memory_order_relaxed); }

    /// Sends credit, with the pause that the load calls for.
    void grant(int rank, std::uint64_t amount);

    /// Whether it has paused any sender.
    [[nodiscard]] bool is_congested() const { return is_congested_.load(std::memory_order_relaxed); }

    // The caller holds the ReceiveLoop's lock:

    /// Called by each poll while it is congested. Ends the pauses when they are no longer needed, or would deadlock.
    void review();
    void on_probe(const CycleProbe& probe);

private:
    using Clock = std::chrono::steady_clock;

    // The caller holds `mutex_`:
    [[nodiscard]] std::size_t excess();
    [[nodiscard]] bool has_stopped_any() const;
    [[nodiscard]] std::vector<MailboxAddress> stopped_by() const;
    void look_for_cycle();
    void break_cycle();
    void resume_all();
    void send(int rank, std::uint64_t amount, Pause pause) const;
    void send(const MailboxAddress& to, const CycleProbe& probe) const;

    MailboxContext& context_;
    const MailboxAddress self_;
    std::atomic<std::size_t> backlog_ = 0;
    std::atomic<std::size_t> calls_ = 0;
    std::atomic<bool> has_begun_call_ = false;
    std::atomic<bool> is_at_standstill_ = false;
    std::atomic<bool> is_congested_ = false;

    // Guards the members below. It is held while sending, so that a pause and its end arrive in order. A peer's
    // `send_lock` is taken under it, and EndpointTable's mutex if the peer is not yet connected.
    std::mutex mutex_;
    std::map<int, Pause> paused_;  // by rank
    bool is_in_cycle_ = false;     // until the load is down again
    std::uint64_t probes_sent_ = 0;
    std::map<MailboxAddress, std::uint64_t> probes_seen_;  // the last number of each origin
    Clock::time_point next_probe_;
    Clock::duration probe_interval_{};
    std::size_t allowance_ = 0;  // the load that does not count, for as long as no call begins
    Clock::time_point still_since_;
};

}  // namespace tenon::base
