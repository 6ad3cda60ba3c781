#include "tools/check/transport/message_stream.hpp"

namespace tenon::check::bare {

MessageStream::MessageStream(BareTransport& transport, Plan plan)
    : transport_(transport),
      plan_(std::move(plan)),
      serial_(transport.next_serial()),
      peers_(static_cast<std::size_t>(transport.size)) {
    transport.on_message = [this](const tenon_message& message) { verify(message); };
}

MessageStream::Shape MessageStream::shape_of(int source, int target, std::uint64_t number) const {
    Shape shape = plan_(number);
    const std::uint64_t pair = static_cast<std::uint64_t>(source) << 32 | static_cast<std::uint64_t>(target);
    if (!shape.tag) shape.tag = Pattern::random(serial_, pair, ~number).word(0);
    if (!shape.data) shape.data = Pattern::random(serial_, pair, number);
    return shape;
}

// The data lies in turn at the start of its pages, at their end, and a few bytes in.
void MessageStream::send_by(int peer, const std::function<void(const tenon_message&)>& deliver) {
    Peer& state = state_of(peer);
    const std::uint64_t number = state.sent++;
    const Shape shape = shape_of(transport_.rank, peer, number);
    if (!state.buffer || state.buffer->bytes().size() < shape.size + guard_size)
        state.buffer.emplace(2 * shape.size + guard_size);
    const std::span<std::byte> room = state.buffer->bytes();
    const std::span<std::byte> data =
        number % 3 == 1 ? room.last(shape.size) : room.subspan(number % 3 == 0 ? 0 : number % guard_size, shape.size);
    shape.data->fill(data);
    deliver({transport_.rank, *shape.tag, data.empty() && number % 2 == 0 ? nullptr : data.data(), data.size()});
    guard.fill(data);
}

bool MessageStream::try_send(int peer, const tenon_message& message) {
    return transport_->try_send(transport_.endpoint(peer), message.tag,
                                {static_cast<const std::byte*>(message.data), message.size});
}

void MessageStream::send(int peer) {
    send_by(peer, [&](const tenon_message& message) {
        transport_.wait_until("`send` to accept a message", [&] { return try_send(peer, message); });
    });
}

bool MessageStream::offer(int peer) {
    bool is_accepted = false;
    send_by(peer, [&](const tenon_message& message) { is_accepted = try_send(peer, message); });
    return is_accepted;
}

void MessageStream::verify(const tenon_message& message) {
    if (message.source < 0 || message.source >= transport_.size)
        transport_.fail(fmt::format("a message came from rank {}, which does not exist", message.source));
    Peer& state = state_of(message.source);
    std::uint64_t number = state.received;
    while (state.skipped.contains(number)) ++number;
    const Shape shape = shape_of(message.source, transport_.rank, number);
    const std::string fault = message.size != shape.size || message.tag != *shape.tag
                                  ? fmt::format("it has {} bytes and the tag {:#x}", message.size, message.tag)
                                  : shape.data->difference({static_cast<const std::byte*>(message.data), message.size});
    if (!fault.empty()) {
        transport_.fail(
            fmt::format("message {} from rank {}, of {} bytes with the tag {:#x}, was lost, damaged or out of turn: in "
                        "the one that "
                        "came, {}",
                        number, message.source, shape.size, *shape.tag, fault));
    }
    if (on_arrival) on_arrival(message.source, number);
    state.received = number + 1;
}

bool MessageStream::has_received(int source, std::uint64_t count) {
    const Peer& state = state_of(source);
    while (count != 0 && state.skipped.contains(count - 1)) --count;
    return state.received >= count;
}

void MessageStream::await(int source, std::uint64_t count) {
    transport_.wait_until("a message", [&] { return has_received(source, count); });
}

void greet_peers(BareTransport& transport) {
    transport.trying("a message to each neighbour");
    MessageStream stream(transport, 8);
    for (const int distance : transport.distances()) stream.send(transport.rank_at(distance));
    for (const int distance : transport.distances()) stream.await(transport.rank_at(-distance), 1);
    transport.barrier();
}

}  // namespace tenon::check::bare
