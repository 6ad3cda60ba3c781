#pragma once

#include "base/p2p/am_dispatcher.hpp"
#include "base/p2p/rendezvous.hpp"
#include "base/p2p/two_sided.hpp"
#include "base/progress/engine.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <exception>
#include <mutex>

namespace tenon::base {

/// Latency matters most for a small message that arrives when nothing else is pending. Such a message is copied into
/// this, on the stack, and is handled at once instead of being queued.
template <class Inbox>
struct ImmediateMessage {
    Inbox* inbox = nullptr;  ///< null unless it holds a message
    int source;
    std::size_t size;
    std::array<std::byte, 512> bytes;
};

/// What a poll does for messages: it takes every incoming packet from the transports and passes it on, retries the
/// sends that are queued, advances the rendezvous, and has mailboxes' handlers run.
///
/// `Handlers` is the MailboxTable, whose packets go to the program's own code and so cannot be handled under the lock.
/// It is a template parameter because virtual calls would add several nanoseconds to each message.
template <class Handlers>
class ReceiveLoop final : public MessageProgress {
public:
    ReceiveLoop(AmDispatcher& am_dispatcher, Rendezvous& rendezvous, TwoSided& two_sided, Engine& engine,
                Handlers& handlers)
        : am_dispatcher_(am_dispatcher),
          rendezvous_(rendezvous),
          two_sided_(two_sided),
          engine_(engine),
          handlers_(handlers) {
        engine.attach(*this);
    }
    ReceiveLoop(const ReceiveLoop&) = delete;
    ReceiveLoop& operator=(const ReceiveLoop&) = delete;
    ~ReceiveLoop() = default;

    /// Lets one thread receive at a time. Polls only try to take it, and return if it is busy. It is released before a
    /// handler runs, and before a rendezvous copies its data.
    ///
    /// AmDispatcher's receivers run under it, so they take their locks after it. A team's lock may be held when a poll
    /// tries this one.
    [[nodiscard]] utils::SpinLock& lock() { return lock_; }

    bool poll(unsigned attempts) override;
    bool receive_packets() override;
    void receive_one(Interceptor interceptor) override;
    void end_streams() noexcept override;
    Ticker::Need tick() override;
    void halt() noexcept override;
    [[nodiscard]] bool has_messages_for(const void* thread) override {
        const std::unique_lock lock(lock_, std::try_to_lock);
        return lock && handlers_.has_messages_for(thread);
    }
    [[nodiscard]] bool has_futures() const override { return two_sided_.has_futures(); }
    void check_sources() override { two_sided_.receiver().check_sources(); }
    void fail_requests(const std::exception_ptr& error) noexcept override { two_sided_.fail(error); }

private:
    static constexpr int most_packets_per_poll = 64;  // so that a poll ends even while they keep coming

    // How long one tick may keep moving data. The limit keeps it from delaying the flush of aggregation buffers.
    static constexpr std::chrono::microseconds longest_run_of_tick{500};

    [[nodiscard]] bool has_own_unsent() const {
        return am_dispatcher_.has_queued() || !am_dispatcher_.deferred().empty() || two_sided_.sender().has_queued();
    }
    [[nodiscard]] bool has_unsent() const { return has_own_unsent() || handlers_.has_unsent(); }
    bool advance_rendezvous() { return rendezvous_.is_busy() && rendezvous_.advance(); }

    // The caller holds `lock_`:
    bool serve_queues(std::unique_lock<utils::SpinLock>& lock);
    bool move_packets();
    bool send_queued();

    AmDispatcher& am_dispatcher_;
    Rendezvous& rendezvous_;
    TwoSided& two_sided_;
    Engine& engine_;
    Handlers& handlers_;
    utils::SpinLock lock_;
};

// When nothing else is pending, a small message ends the poll at once, since a thread is probably waiting for it.
template <class Handlers>
[[gnu::flatten]] bool ReceiveLoop<Handlers>::poll(unsigned attempts) {
    ThreadState& thread = this_thread;
    ++thread.polls;
    am_dispatcher_.aggregator().close_own();

    std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock) return false;
    const bool is_quiet = !has_own_unsent() && !rendezvous_.is_busy() && handlers_.is_quiet();

    typename Handlers::Immediate immediate;
    bool is_eager_send = false;
    const bool received = am_dispatcher_.take_one(is_quiet ? attempts : 1, [&](const Packet& packet) {
        is_eager_send = packet.wire_tag.kind == PacketKind::tag_eager;
        if (is_eager_send) return two_sided_.receiver().on_message(packet);
        am_dispatcher_.demultiplex(packet, [&](const Packet& for_mailbox) {
            handlers_.deliver(for_mailbox, is_quiet && !thread.in_handler ? &immediate : nullptr);
        });
    });
    if (immediate.inbox != nullptr) {
        lock.unlock();
        handlers_.handle(immediate);
    } else if (is_quiet && is_eager_send) {
        lock.unlock();
    } else if ((is_quiet && !received) || !(serve_queues(lock) || received)) {
        return false;
    }
    am_dispatcher_.aggregator().close_own();
    engine_.wake();  // what has arrived, or been handled, may be what another thread waits for
    return true;
}

template <class Handlers>
[[gnu::noinline]] bool ReceiveLoop<Handlers>::serve_queues(std::unique_lock<utils::SpinLock>& lock) {
    const bool moved = move_packets();
    const bool has_handled = handlers_.handle_queued(lock);
    return advance_rendezvous() || moved || has_handled;
}

template <class Handlers>
bool ReceiveLoop<Handlers>::receive_packets() {
    std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock) return false;
    const bool moved = move_packets();
    lock.unlock();
    if (!advance_rendezvous() && !moved) return false;
    engine_.wake();
    return true;
}

template <class Handlers>
[[gnu::flatten]] void ReceiveLoop<Handlers>::receive_one(Interceptor interceptor) {
    std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock) return;
    const bool received = am_dispatcher_.take_one(1, [&](const Packet& packet) {
        if (interceptor(packet)) return;
        am_dispatcher_.demultiplex(packet, [this](const Packet& other) { handlers_.deliver(other, nullptr); });
    });
    const bool has_sent = has_unsent() && send_queued();
    lock.unlock();
    if (advance_rendezvous() || has_sent || received) engine_.wake();
}

template <class Handlers>
void ReceiveLoop<Handlers>::end_streams() noexcept {
    ++this_thread.polls;
    try {
        am_dispatcher_.aggregator().close_own();
    } catch (...) {
        engine_.defer(std::current_exception(), nullptr);
    }
}

template <class Handlers>
Ticker::Need ReceiveLoop<Handlers>::tick() {
    using Clock = std::chrono::steady_clock;
    const Ticker::Need need = am_dispatcher_.aggregator().tick();
    if (engine_.has_failure()) return need;
    const Ticker::Need for_senders = two_sided_.receiver().tick();
    const bool has_work = has_unsent() || rendezvous_.is_busy();
    const bool is_program_active = two_sided_.is_program_active();
    if (!is_program_active && !two_sided_.needs_ticks() && !has_work) return std::max(need, for_senders);
    const bool moved = receive_packets();
    const Clock::time_point end = Clock::now() + longest_run_of_tick;
    while (moved && rendezvous_.is_receiving() && Clock::now() < end && receive_packets()) {
    }
    // A packet that the program was about to receive itself is no reason to interrupt it every millisecond.
    const bool has_helped = !is_program_active && moved;
    return has_work || has_helped ? Ticker::Need::every_tick
                                  : std::max({need, for_senders, Ticker::Need::frequent_looks});
}

template <class Handlers>
void ReceiveLoop<Handlers>::halt() noexcept {
    am_dispatcher_.halt();
}

template <class Handlers>
bool ReceiveLoop<Handlers>::move_packets() {
    int received = 0;
    const auto to_mailbox = [this](const Packet& packet) { handlers_.deliver(packet, nullptr); };
    while (received < most_packets_per_poll && am_dispatcher_.receive_one(1, to_mailbox)) ++received;
    return (has_unsent() && send_queued()) || received != 0;
}

template <class Handlers>
[[gnu::noinline]] bool ReceiveLoop<Handlers>::send_queued() {
    bool moved = am_dispatcher_.send_queued();
    moved |= two_sided_.sender().send_queued();
    moved |= handlers_.send_queued();
    return moved;
}

}  // namespace tenon::base
