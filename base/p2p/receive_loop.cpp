#include "base/p2p/receive_loop.hpp"

#include <algorithm>
#include <chrono>

namespace tenon::base {
namespace {

constexpr int most_packets_per_poll = 64;  // so that a poll ends even while they keep coming

// How long one tick may keep moving data. The limit keeps it from delaying the flush of aggregation buffers.
constexpr std::chrono::microseconds longest_run_of_tick{500};

}  // namespace

ReceiveLoop::ReceiveLoop(AmDispatcher& am_dispatcher, Rendezvous& rendezvous, TwoSided& two_sided, Engine& engine)
    : am_dispatcher_(am_dispatcher), rendezvous_(rendezvous), two_sided_(two_sided), engine_(engine) {
    engine.attach(*this);
}

// When nothing else is pending, a small message ends the poll at once, since a thread is probably waiting for it.
[[gnu::flatten]] bool ReceiveLoop::poll(unsigned attempts) {
    ThreadState& thread = this_thread;
    ++thread.polls;
    am_dispatcher_.aggregator().close_own();

    std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock) return false;
    const bool is_quiet = !has_own_unsent() && !rendezvous_.is_busy() && handlers_->is_quiet();

    HandlerTable::Immediate immediate;
    bool is_eager_send = false;
    const bool received = am_dispatcher_.take_one(is_quiet ? attempts : 1, [&](const Packet& packet) {
        is_eager_send = packet.wire_tag.kind == PacketKind::tag_eager;
        am_dispatcher_.demultiplex(packet, [&](const Packet& for_mailbox) {
            handlers_->deliver(for_mailbox, is_quiet && !thread.in_handler ? &immediate : nullptr);
        });
    });
    if (immediate.inbox != nullptr) {
        lock.unlock();
        handlers_->handle(immediate);
    } else if (is_quiet && is_eager_send) {
        lock.unlock();
    } else if ((is_quiet && !received) || !(serve_queues(lock) || received)) {
        return false;
    }
    am_dispatcher_.aggregator().close_own();
    engine_.wake();  // what has arrived, or been handled, may be what another thread waits for
    return true;
}

[[gnu::noinline]] bool ReceiveLoop::serve_queues(std::unique_lock<utils::SpinLock>& lock) {
    const bool moved = move_packets();
    const bool has_handled = handlers_->handle_queued(lock);
    return advance_rendezvous() || moved || has_handled;
}

bool ReceiveLoop::receive_packets() {
    std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock) return false;
    const bool moved = move_packets();
    lock.unlock();
    if (!advance_rendezvous() && !moved) return false;
    engine_.wake();
    return true;
}

[[gnu::flatten]] void ReceiveLoop::receive_one(Interceptor interceptor) {
    std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock) return;
    const bool received = am_dispatcher_.take_one(1, [&](const Packet& packet) {
        if (interceptor(packet)) return;
        am_dispatcher_.demultiplex(packet, [this](const Packet& other) { handlers_->deliver(other, nullptr); });
    });
    const bool has_sent = has_unsent() && send_queued();
    lock.unlock();
    if (advance_rendezvous() || has_sent || received) engine_.wake();
}

void ReceiveLoop::end_streams() noexcept {
    ++this_thread.polls;
    try {
        am_dispatcher_.aggregator().close_own();
    } catch (...) {
        engine_.defer(std::current_exception(), nullptr);
    }
}

Ticker::Need ReceiveLoop::tick() {
    using Clock = std::chrono::steady_clock;
    const Ticker::Need need = am_dispatcher_.aggregator().tick();
    if (engine_.has_failure()) return need;
    const Ticker::Need for_senders = two_sided_.receiver().tick();
    const bool has_work = has_unsent() || rendezvous_.is_busy();
    if (!two_sided_.needs_ticks() && !has_work) return std::max(need, for_senders);
    const bool moved = receive_packets();
    const Clock::time_point end = Clock::now() + longest_run_of_tick;
    while (moved && rendezvous_.is_receiving() && Clock::now() < end && receive_packets()) {
    }
    return has_work || moved ? Ticker::Need::every_tick : std::max({need, for_senders, Ticker::Need::rare_looks});
}

void ReceiveLoop::halt() noexcept {
    for (const auto& transport : am_dispatcher_.endpoints().transports()) transport->halt();
}

bool ReceiveLoop::move_packets() {
    int received = 0;
    const auto to_mailbox = [this](const Packet& packet) { handlers_->deliver(packet, nullptr); };
    while (received < most_packets_per_poll && am_dispatcher_.receive_one(1, to_mailbox)) ++received;
    return (has_unsent() && send_queued()) || received != 0;
}

[[gnu::noinline]] bool ReceiveLoop::send_queued() {
    bool moved = am_dispatcher_.send_queued();
    moved |= two_sided_.sender().send_queued();
    moved |= handlers_->send_queued();
    return moved;
}

}  // namespace tenon::base
