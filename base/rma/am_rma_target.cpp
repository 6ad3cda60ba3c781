#include "base/rma/am_rma_target.hpp"

#include "base/rma/access.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <array>

namespace tenon::base {
namespace {

[[noreturn]] void throw_bad_request(int rank, const char* what) {
    throw Error(fmt::format("rank {} sent {}", rank, what));
}

}  // namespace

AmRmaTarget::AmRmaTarget(Heap& heap, EndpointTable& endpoints, AmDispatcher& am_dispatcher, std::size_t batch_size,
                         std::atomic<std::uint64_t>& heap_releases)
    : heap_(heap),
      endpoints_(endpoints),
      am_dispatcher_(am_dispatcher),
      heap_releases_(heap_releases),
      batch_size_(batch_size) {
    am_dispatcher.route(PacketKind::rma_requests, [this](const Packet& packet) { serve(packet); });
    heap.before_giving_back([this](std::span<std::byte> block) { close(block); });
}

AmRmaTarget::~AmRmaTarget() { heap_.before_giving_back(nullptr); }

void AmRmaTarget::serve(const Packet& packet) {
    open_replies_ = nullptr;
    for (utils::Bytes rest = packet.payload; !rest.empty();) {
        const auto header = utils::take<RmaHeader>(rest);
        serve(packet.source, header, rest);
    }
    if (open_replies_ != nullptr) open_replies_->flush();
}

void AmRmaTarget::serve(int rank, const RmaHeader& header, utils::Bytes& rest) {
    std::array<std::byte, sizeof(std::uint64_t)> word{};
    switch (header.type) {
        case RmaHeader::Type::put: return put(rank, header, rest);
        case RmaHeader::Type::atomic: apply(rank, header, rest); return;
        case RmaHeader::Type::signal: {
            utils::Bytes operand = rest;
            utils::take<std::uint64_t>(rest);
            const auto data = utils::take<RmaHeader>(rest);
            if (data.type != RmaHeader::Type::put) throw_bad_request(rank, "a signal without a put");
            put(rank, data, rest);
            apply(rank, header, operand);
            return;
        }
        case RmaHeader::Type::fetch_atomic: {
            const std::uint64_t previous = apply(rank, header, rest);
            store_word(std::span(word).first(header.size), previous);
            return send_reply(rank, std::span(word).first(header.size));
        }
        case RmaHeader::Type::get: {
            const std::span<std::byte> source = range(rank, header.offset, header.size);
            if (header.size > endpoints_[rank].transport.traits().largest_message)
                throw_bad_request(rank, "a get that fits no packet");
            if (header.size > word.size()) return send_reply(rank, source);
            utils::read_shared(source.data(), std::span(word).first(header.size));
            return send_reply(rank, std::span(word).first(header.size));
        }
        case RmaHeader::Type::flush: return send_reply(rank, std::span(word).first(1));
        case RmaHeader::Type::key: return send_key(rank, range(rank, header.offset, utils::take<std::uint64_t>(rest)));
    }
    throw_bad_request(rank, "an RMA request of an unknown type");
}

void AmRmaTarget::put(int rank, const RmaHeader& header, utils::Bytes& rest) const {
    if (header.size > rest.size()) throw_bad_request(rank, "a put that is cut short");
    utils::write_shared(range(rank, header.offset, header.size).data(), rest.first(header.size));
    rest = rest.subspan(header.size);
}

// A reply that would fill much of a batch is sent by itself, which saves a copy.
void AmRmaTarget::send_reply(int rank, utils::Bytes reply, utils::Bytes more) {
    constexpr WireTag wire_tag{PacketKind::rma_reply, 0, 0};
    if (open_replies_ == nullptr) {
        const std::size_t capacity = std::min(batch_size_, endpoints_[rank].transport.traits().largest_message);
        open_replies_ = &replies_.try_emplace(rank, am_dispatcher_, rank, wire_tag, capacity).first->second;
    }
    if (reply.size() <= batch_size_ / 4 || !more.empty())
        return open_replies_->add(reply, more, SharedBatch::Departure::at_flush);
    open_replies_->flush();
    am_dispatcher_.send(rank, wire_tag, reply);
}

std::span<std::byte> AmRmaTarget::range(int rank, std::uint64_t offset, std::uint64_t size) const {
    if (offset > heap_.limit() || size > heap_.limit() - offset)
        throw_bad_request(rank, "an RMA request for memory outside the heap");
    return heap_.bytes().subspan(offset, size);
}

std::uint64_t AmRmaTarget::apply(int rank, const RmaHeader& header, utils::Bytes& rest) const {
    if ((header.size != 4 && header.size != 8) || (header.offset & (header.size - 1)) != 0 ||
        (header.operation > TENON_ATOMIC_COMPARE_EXCHANGE && header.operation != detail::atomic_float_add))
        throw_bad_request(rank, "an atomic that does not exist");
    std::uint64_t previous = 0;
    const auto operand = utils::take<std::uint64_t>(rest);
    const std::uint64_t expected = header.type == RmaHeader::Type::fetch_atomic ? utils::take<std::uint64_t>(rest) : 0;
    apply_with_cpu(range(rank, header.offset, header.size).data(),
                   {header.operation, header.size, operand, expected, &previous});
    return previous;
}

void AmRmaTarget::send_key(int rank, std::span<std::byte> block) {
    framework::Transport& transport = endpoints_[rank].transport;
    const std::scoped_lock lock(mutex_);
    framework::Transport::Region& region = registered_[{block.data(), &transport}];
    if (!region) region = transport.register_uncached(block);
    const bool fits = region && region->size == block.size() &&
                      sizeof(RmaHeader::KeySize) + region->key_size <= transport.traits().largest_message;
    const utils::Bytes key =
        fits ? utils::Bytes(static_cast<const std::byte*>(region->key), region->key_size) : utils::Bytes();
    send_reply(rank, utils::bytes_of(static_cast<RmaHeader::KeySize>(key.size())), key);
}

// Drops the registrations of a block that is being freed. Registration caches do not monitor shared memory, so this
// rank's caches are told directly. Those of the node's other ranks notice that `heap_releases_` has risen.
void AmRmaTarget::close(std::span<std::byte> block) {
    const std::scoped_lock lock(mutex_);
    ++heap_releases_;
    for (const auto& transport : endpoints_.transports()) {
        registered_.erase({block.data(), transport.get()});
        transport->rcache().invalidate(block.data(), block.size());
        transport->rcache().catch_up();
    }
}

}  // namespace tenon::base
