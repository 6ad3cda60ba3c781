#include "base/mailbox/send_queue.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tenon::base {
namespace {

// A rendezvous costs round trips, which a message must be this long to make up for on a network.
constexpr std::size_t windows_of_fragments = 4;

std::size_t load_of(const std::vector<std::byte>& copy) { return copy.size() + 128; }

}  // namespace

// A handler may free a borrowed buffer while the receiver's get is still reading it. Inside a node that only spoils the
// copy, which is then repeated. A network library would crash or break the connection, so across nodes a borrowed
// message is not offered for a get.
void SendQueue::post_large(utils::Bytes message, bool borrowed) {
    const bool may_get = message.size() >= context_.single_copy_size && !(borrowed && peer_.crosses_nodes());
    const bool is_eager = !may_get && message.size() <= windows_of_fragments * context_.window;
    hold({PacketKind::rts, is_eager ? Stage::to_open : Stage::to_offer, message, may_get}, borrowed);
    pump();
}

void SendQueue::stop_borrowing(Ticket ticket) {
    if (has_sent(ticket)) return;
    Held& held = *std::prev(backlog_.end(), static_cast<std::ptrdiff_t>(posted_ - ticket + 1));
    if (!held.is_borrowed) return;
    own(held);
    if (held.rendezvous && !held.rendezvous->is_complete()) held.rendezvous->move_to(held.rest);
}

bool SendQueue::pump() {
    bool moved = false;
    while (!backlog_.empty() && advance(backlog_.front())) moved = true;
    return moved;
}

void SendQueue::take_credit(const Credit& credit) {
    unhandled_ -= std::min<std::size_t>(unhandled_, credit.amount);
    pause_.store(static_cast<Pause>(std::min(credit.pause, static_cast<std::uint64_t>(Pause::everything))),
                 std::memory_order_relaxed);
    pump();
}

bool SendQueue::holds_up(const FlowControl& relay) const {
    return pause() == Pause::everything &&
           std::ranges::any_of(backlog_, [&](const Held& held) { return held.relay.get() == &relay; });
}

void SendQueue::clear() {
    while (!backlog_.empty()) depart();
}

void SendQueue::hold(Held held, bool borrowed) {
    held.relay = relay_;
    if (!borrowed) own(held);
    backlog_.push_back(std::move(held));
    ++posted_;
    if (backlog_.size() > 1) return;
    ++stalled_;
    context_.stalled_queues.add(this);
    context_.engine.request_tick();
}

void SendQueue::own(Held& held) {
    held.copy.assign(held.rest.begin(), held.rest.end());
    held.rest = held.copy;
    held.is_borrowed = false;
    if (held.relay) held.relay->add_backlog(load_of(held.copy));
}

bool SendQueue::advance(Held& held) {
    if (held.stage <= Stage::to_offer && !may_begin()) return false;
    switch (held.stage) {
        case Stage::whole:
            if (!try_send(held.kind, held.rest)) return false;
            depart();
            return true;
        case Stage::to_open:
            if (!try_send(PacketKind::first_fragment, utils::bytes_of(std::uint64_t{held.rest.size()}))) return false;
            held.stage = Stage::fragments;
            return true;
        case Stage::to_offer:
        case Stage::to_repeat: return offer(held);
        case Stage::fragments: return send_fragment(held);
        case Stage::offered: break;
    }
    return held.rendezvous->is_complete() && commit(held);
}

bool SendQueue::send_fragment(Held& held) {
    const utils::Bytes fragment = held.rest.first(std::min(held.rest.size(), peer_.largest_packet()));
    if (!has_credit() || !try_send(PacketKind::fragment, fragment)) return false;
    held.rest = held.rest.subspan(fragment.size());
    if (held.rest.empty()) depart();
    return true;
}

bool SendQueue::offer(Held& held) {
    const Rendezvous::Access access = held.may_get ? Rendezvous::Access::any : Rendezvous::Access::none;
    if (!held.rendezvous) held.rendezvous = context_.rendezvous.offer(peer_, {}, held.rest, {access});
    if (!try_send(PacketKind::rts, held.rendezvous->packet())) return false;
    held.stage = Stage::offered;
    return true;
}

bool SendQueue::commit(Held& held) {
    if (held.rendezvous->is_spoiled()) {
        held.rendezvous.reset();
        held.stage = Stage::to_repeat;
        return true;
    }
    if (!try_send(PacketKind::commit, {})) return false;
    unhandled_ += context_.cost_of_rendezvous(held.rest.size());
    depart();
    return true;
}

// An unfinished rendezvous departs only when the queue is cleared. If its RTS has left, the receiver may be reading.
void SendQueue::depart() {
    Held& held = backlog_.front();
    if (held.relay && !held.is_borrowed) held.relay->remove_backlog(load_of(held.copy));
    if (held.stage == Stage::offered && !held.is_borrowed) {
        held.rendezvous->adopt(std::move(held.copy));
    } else if (held.rendezvous) {
        context_.rendezvous.cancel(*held.rendezvous);
    }
    backlog_.pop_front();
    departed_.store(posted_ - backlog_.size(), std::memory_order_release);
    if (!backlog_.empty()) return;
    context_.stalled_queues.remove(this);
    --stalled_;
}

}  // namespace tenon::base
