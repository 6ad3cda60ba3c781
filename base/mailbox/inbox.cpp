#include "base/mailbox/inbox.hpp"

#include "base/p2p/completion.hpp"
#include "utils/at_scope_exit.hpp"
#include "utils/log.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

namespace tenon::base {

Inbox::Inbox(MailboxContext& context, const TeamEpoch& team_epoch, Creditor& creditor, std::uint64_t id,
             std::unique_ptr<detail::MessageSink> sink, const void* thread)
    : context_(context),
      team_epoch_(team_epoch),
      creditor_(creditor),
      id_(id),
      thread_(thread),
      sink_(std::move(sink)),
      owed_(static_cast<std::size_t>(team_epoch.group.size())) {}

void Inbox::close() {
    is_closed_ = true;
    release_early();
}

void Inbox::release_early() {
    early_.for_each([this](const Packet& packet) { queued_.push(packet); });
    early_.clear();
}

std::unique_ptr<detail::MessageSink> Inbox::take_handler() {
    for (auto& [source, reassembly] : reassemblies_) reassembly.message.reset();
    return std::move(sink_);
}

void Inbox::handle_claimed() {
    while_claimed([this] {
        claimed_.for_each([this](const Packet& packet) { deferring_errors([&] { handle(packet); }); });
        claimed_.clear();
    });
}

void Inbox::handle(const Packet& packet) {
    owe_credit(packet.source, packet.payload.size());
    if (packet.wire_tag.kind > PacketKind::batch) [[unlikely]] {
        handle_large(packet);
        return;
    }
    const utils::AtScopeExit counted([this] { count_handled(); });
    Loan::recall_any();
    if (is_closed()) [[unlikely]] {
        drop(packet.source);
    } else if (packet.wire_tag.kind == PacketKind::single) {
        sink_->handle_one(packet.source, packet.payload);
    } else {
        sink_->handle_batch(packet.source, packet.payload);
    }
}

void Inbox::handle_large(const Packet& packet) {
    if (packet.wire_tag.kind == PacketKind::fragment) {
        on_fragment(packet);
    } else if (packet.wire_tag.kind == PacketKind::rts) {
        on_rts(packet);
    } else if (packet.wire_tag.kind == PacketKind::fin) {
        finish(packet.source);
    } else {
        utils::Bytes payload = packet.payload;
        reassemblies_[packet.source] = expect(utils::take<std::uint64_t>(payload));
    }
}

Inbox::Reassembly Inbox::expect(std::size_t size) {
    Reassembly reassembly{nullptr, size};
    try {
        if (!is_closed()) reassembly.message = sink_->expect(size);
    } catch (const std::bad_alloc&) {
        const std::string why = fmt::format("no memory to receive a message of {} bytes, so it is dropped", size);
        defer(std::make_exception_ptr(OutOfMemory(why)));
    }
    return reassembly;
}

void Inbox::on_fragment(const Packet& packet) {
    const auto found = reassemblies_.find(packet.source);
    if (found == reassemblies_.end() || packet.payload.size() > found->second.size - found->second.received) {
        throw Error(fmt::format("rank {} sent a fragment that fits no message", packet.source));
    }
    Reassembly& reassembly = found->second;
    if (reassembly.message) utils::copy_bytes(&reassembly.message->bytes()[reassembly.received], packet.payload);
    reassembly.received += packet.payload.size();
    if (reassembly.received == reassembly.size) finish(packet.source);
}

// The get of a rendezvous. If it returns false, for whatever reason, the sender falls back to fragments.
bool Inbox::fetch(Endpoint& peer, utils::Bytes key, const Offer& offer, std::span<std::byte> target) {
    try {
        const auto remote = peer.transport.attach(peer.endpoint, key);
        return remote && complete(context_.engine, peer.transport, "get", [&](tenon_completion* completion) {
                   return remote->get(offer.offset, target, completion);
               });
    } catch (const Error&) {
        defer(std::current_exception());
        return false;
    }
}

void Inbox::on_rts(const Packet& packet) {
    utils::Bytes key = packet.payload;
    const auto offer = utils::take<Offer>(key);
    // After a withdrawn RTS the sender sends another for the same message, which reuses the receive buffer.
    const auto [entry, is_new] = reassemblies_.try_emplace(packet.source);
    Reassembly& reassembly = entry->second;
    if (is_new || reassembly.size != offer.size) reassembly = expect(offer.size);
    const int sender = team_epoch_.group.in_world(packet.source);
    const bool taken =
        !reassembly.message || fetch(context_.endpoints[sender], key, offer, reassembly.message->bytes());
    context_.am_dispatcher.send(sender, {PacketKind::ack, 0, id_}, utils::bytes_of(taken));
}

void Inbox::finish(int source) {
    const utils::AtScopeExit counted([this] { count_handled(); });
    const auto entry = reassemblies_.extract(source);
    Loan::recall_any();
    if (is_closed()) {
        drop(source);
    } else if (entry && entry.mapped().message) {
        entry.mapped().message->handle(source);
    }
}

void Inbox::drop(int source) {
    if (!std::exchange(has_warned_, true) && !context_.engine.has_failure())
        report_dropped_messages(team_epoch_.group.in_world(source));
}

void report_dropped_messages(int source) {
    utils::report(
        fmt::format("messages from rank {} are dropped, because their mailbox was destroyed before they were "
                    "handled. Call drain() first.",
                    source));
}

}  // namespace tenon::base
