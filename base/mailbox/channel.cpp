#include "base/mailbox/channel.hpp"

#include <algorithm>
#include <iterator>

namespace tenon::base {

Channel::~Channel() {
    while (!backlog_.empty()) depart();
}

void Channel::hold(PacketKind kind, Stage stage, utils::Bytes payload, bool borrowed) {
    Held held{kind, stage, payload, borrowed};
    if (!borrowed) own(held);
    backlog_.push_back(std::move(held));
    ++posted_;
    if (!stalled_.exchange(true, std::memory_order_relaxed)) {
        ++context_.stalled_channels;
        context_.engine.request_tick();
    }
}

void Channel::own(Held& held) {
    held.copy.assign(held.rest.begin(), held.rest.end());
    held.rest = held.copy;
    held.borrowed = false;
    context_.backlog_bytes += MailboxContext::cost_of(held.copy.size());
}

// A handler may free a borrowed buffer while the receiver's get is still reading it. Inside a node that only spoils the
// copy, which is then repeated. A network library would crash or break the connection, so across nodes a borrowed
// message goes in fragments.
void Channel::post_large(utils::Bytes message, bool borrowed) {
    const bool may_offer = !borrowed || !peer_.transport.declares(TENON_TRANSPORT_CROSSES_NODES);
    hold(PacketKind::first_fragment,
         may_offer && message.size() >= context_.single_copy_size ? Stage::to_offer : Stage::to_open, message,
         borrowed);
    pump();
}

void Channel::stop_borrowing(Ticket ticket) {
    if (has_sent(ticket)) return;
    Held& held = *std::prev(backlog_.end(), static_cast<std::ptrdiff_t>(posted_ - ticket + 1));
    if (!held.borrowed || held.stage == Stage::to_close) return;
    own(held);
    if (held.stage == Stage::offered) held.stage = Stage::withdrawn;
    if (held.stage == Stage::to_offer) held.exposed.reset();
}

bool Channel::pump() {
    bool moved = false;
    while (!backlog_.empty() && has_credit() && advance(backlog_.front())) moved = true;
    return moved;
}

bool Channel::advance(Held& held) {
    switch (held.stage) {
        case Stage::whole:
            if (!try_send(held.kind, held.rest)) return false;
            depart();
            return true;
        case Stage::to_offer: return offer(held);
        case Stage::offered:
        case Stage::withdrawn: return false;
        case Stage::to_close:
            if (!try_send(PacketKind::fin, {})) return false;
            depart();
            return true;
        case Stage::to_open:
            if (!try_send(PacketKind::first_fragment, utils::bytes_of(std::uint64_t{held.rest.size()}))) return false;
            held.stage = Stage::fragments;
            return true;
        case Stage::fragments: break;
    }
    const utils::Bytes fragment = held.rest.first(std::min(held.rest.size(), peer_.transport.traits().largest_message));
    if (!try_send(PacketKind::fragment, fragment)) return false;
    held.rest = held.rest.subspan(fragment.size());
    if (held.rest.empty()) depart();
    return true;
}

bool Channel::offer(Held& held) {
    if (offers_work_ && !held.exposed) held.exposed = peer_.transport.register_cached(held.rest);
    if (!held.exposed) {
        held.stage = Stage::to_open;
        return true;
    }
    const tenon_region& region = *held.exposed;
    const Offer header{
        .size = held.rest.size(),
        .offset = static_cast<std::uint64_t>(held.rest.data() - static_cast<std::byte*>(region.address))};
    std::vector<std::byte> payload(sizeof header + region.key_size);
    utils::copy_bytes(payload.data(), utils::bytes_of(header));
    utils::copy_bytes(payload.data() + sizeof header, {static_cast<const std::byte*>(region.key), region.key_size});
    if (!try_send(PacketKind::rts, payload)) return false;
    held.stage = Stage::offered;
    return true;
}

void Channel::take_credit(const Credit& credit) {
    unhandled_ -= std::min<std::size_t>(unhandled_, credit.amount);
    paused_.store(credit.pause != 0, std::memory_order_relaxed);
    pump();
}

void Channel::take_answer(bool offer_was_taken) {
    if (backlog_.empty()) return;
    Held& held = backlog_.front();
    if (held.stage == Stage::withdrawn) {
        held.stage = Stage::to_offer;  // the receiver may have read anything
    } else if (held.stage == Stage::offered) {
        held.stage = offer_was_taken ? Stage::to_close : Stage::to_open;
        offers_work_ = offer_was_taken;
    }
    held.exposed.reset();
    pump();
}

void Channel::depart() {
    const Held& held = backlog_.front();
    if (!held.borrowed) context_.backlog_bytes -= MailboxContext::cost_of(held.copy.size());
    backlog_.pop_front();
    departed_.store(posted_ - backlog_.size(), std::memory_order_release);
    if (backlog_.empty()) {
        stalled_.store(false, std::memory_order_relaxed);
        --context_.stalled_channels;
    }
}

}  // namespace tenon::base
