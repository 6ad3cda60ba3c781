#include "base/mailbox/inbox.hpp"

#include "base/fibers/fiber.hpp"
#include "utils/at_scope_exit.hpp"
#include "utils/log.hpp"

#include <fmt/core.h>

namespace tenon::base {

Inbox::Inbox(MailboxContext& context, const TeamEpoch& team_epoch, std::uint64_t id,
             std::unique_ptr<detail::MessageSink> sink, const void* thread)
    : context_(context),
      team_epoch_(team_epoch),
      flow_control_(std::make_shared<FlowControl>(context, id)),
      thread_(thread),
      end_of_maker_(this_thread.fiber == nullptr ? nullptr : this_thread.fiber->end_of_task()),
      sink_(std::move(sink)),
      reassembler_(context, team_epoch.group, end_of_maker_ ? nullptr : thread),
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
    drop_large_messages();
    return std::move(sink_);
}

void Inbox::handle_claimed() {
    while_claimed([this] {
        claimed_.for_each([this](const Packet& packet) {
            deferring_errors([&] { packet.wire_tag.kind > PacketKind::batch ? handle_large(packet) : handle(packet); });
            deferring_errors([&] { owe_credit(packet.source, MailboxContext::cost_of(packet.payload.size())); });
        });
        claimed_.clear();
    });
}

void Inbox::handle(const Packet& packet) {
    const utils::AtScopeExit counted([this] { count_handled(); });
    ZeroCopySend::release_any();
    if (is_closed()) [[unlikely]] {
        drop(packet.source);
    } else if (packet.wire_tag.kind == PacketKind::single) {
        sink_->handle_one(packet.source, packet.payload);
    } else {
        sink_->handle_batch(packet.source, packet.payload);
    }
}

// The next rendezvous is accepted only once this message has been freed.
void Inbox::handle_large(const Packet& packet) {
    const auto open_sink = [this] { return is_closed() ? nullptr : sink_.get(); };
    if (const std::optional<Reassembler::Message> whole = reassembler_.on_packet(packet, open_sink())) {
        const utils::AtScopeExit counted([this] { count_handled(); });
        owed_[static_cast<std::size_t>(packet.source)] += whole->credit;
        deferring_errors([&] {
            ZeroCopySend::release_any();
            if (is_closed()) return drop(packet.source);
            if (whole->incoming) whole->incoming->handle(packet.source);
        });
    }
    reassembler_.accept_waiting(open_sink());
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
