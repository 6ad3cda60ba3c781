#include "base/mailbox/reassembler.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <new>
#include <stdexcept>

namespace tenon::base {
namespace {

constexpr std::size_t windows_for_rendezvous = 16;

[[noreturn]] void throw_out_of_place(int source) {
    throw Error(fmt::format("rank {} sent a packet that fits no message", source));
}

}  // namespace

std::optional<Reassembler::Message> Reassembler::on_packet(const Packet& packet, detail::MessageSink* sink) {
    const PacketKind kind = packet.wire_tag.kind;
    const auto found = reassemblies_.find(packet.source);
    if (found == reassemblies_.end()) {
        utils::Bytes payload = packet.payload;
        if (kind == PacketKind::rts) {
            Rts::in(payload);
            waiting_.emplace_back(packet.source, std::vector(payload.begin(), payload.end()));
            return std::nullopt;
        }
        if (kind != PacketKind::first_fragment) throw_out_of_place(packet.source);
        begin(packet.source, utils::take<std::uint64_t>(payload), false, sink);
        return std::nullopt;
    }

    Reassembly& reassembly = found->second;
    if (reassembly.is_rendezvous) {
        require_settled(packet.source, reassembly);
        if (kind == PacketKind::commit) return end(packet.source);
        if (kind != PacketKind::rts || Rts::in(packet.payload).size != reassembly.size)
            throw_out_of_place(packet.source);
        accept(packet.source, reassembly, packet.payload);
        return std::nullopt;
    }
    if (kind != PacketKind::fragment || packet.payload.size() > reassembly.size - reassembly.received)
        throw_out_of_place(packet.source);
    if (reassembly.incoming)
        utils::copy_bytes(reassembly.incoming->bytes().data() + reassembly.received, packet.payload);
    reassembly.received += packet.payload.size();
    return reassembly.received == reassembly.size ? std::optional(end(packet.source)) : std::nullopt;
}

void Reassembler::accept_waiting(detail::MessageSink* sink) {
    while (!waiting_.empty()) {
        const std::size_t size = Rts::in(waiting_.front().second).size;
        if (sink != nullptr && accepted_bytes_ != 0 &&
            accepted_bytes_ + size > windows_for_rendezvous * context_.window)
            return;
        const auto [source, rts] = std::move(waiting_.front());
        waiting_.pop_front();
        accept(source, begin(source, size, true, sink), rts);
    }
}

void Reassembler::drop_all() {
    for (auto& [source, reassembly] : reassemblies_) {
        if (reassembly.receive) context_.rendezvous.abandon(std::exchange(reassembly.receive, nullptr), true);
        reassembly.incoming.reset();
    }
    accept_waiting(nullptr);
}

Reassembler::Reassembly& Reassembler::begin(int source, std::size_t size, bool is_rendezvous,
                                            detail::MessageSink* sink) {
    const auto [entry, is_new] = reassemblies_.try_emplace(source, Reassembly{nullptr, size, is_rendezvous});
    if (!is_new) throw_out_of_place(source);
    if (is_rendezvous) accepted_bytes_ += size;
    try {
        if (sink != nullptr) entry->second.incoming = sink->expect(size);
    } catch (const std::bad_alloc&) {
        const std::string why = fmt::format("no memory to receive a message of {} bytes, so it is dropped", size);
        context_.engine.defer(std::make_exception_ptr(OutOfMemory(why)), thread_);
    } catch (const std::exception&) {
        context_.engine.defer(std::current_exception(), thread_);
    }
    return entry->second;
}

void Reassembler::accept(int source, Reassembly& reassembly, utils::Bytes rts) {
    Rendezvous& rendezvous = context_.rendezvous;
    if (!reassembly.incoming) return rendezvous.discard(group_.in_world(source), rts, true);
    reassembly.receive =
        rendezvous.accept(group_.in_world(source), rts, reassembly.incoming->bytes(), reassembly.incoming);
    rendezvous.advance(reassembly.receive);
}

// A sender goes on only after the FIN, or after its last fragment.
void Reassembler::require_settled(int source, const Reassembly& reassembly) {
    if (!reassembly.receive) return;
    if (!reassembly.receive->has_settled()) throw_out_of_place(source);
    if (const std::exception_ptr error = reassembly.receive->error()) context_.engine.defer(error, thread_);
}

Reassembler::Message Reassembler::end(int source) {
    Reassembly reassembly = std::move(reassemblies_.extract(source).mapped());
    if (!reassembly.is_rendezvous) return {std::move(reassembly.incoming)};
    accepted_bytes_ -= reassembly.size;
    return {std::move(reassembly.incoming), context_.cost_of_rendezvous(reassembly.size)};
}

}  // namespace tenon::base
