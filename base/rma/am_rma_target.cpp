#include "base/rma/am_rma_target.hpp"

#include "utils/shared_access.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

namespace tenon::base {
namespace {

[[noreturn]] void refuse_order(int rank, const char* what) { throw Error(fmt::format("rank {} sent {}", rank, what)); }

}  // namespace

AmRmaTarget::AmRmaTarget(Heap& heap, EndpointTable& endpoints, AmDispatcher& am_dispatcher,
                         std::atomic<std::uint64_t>& heap_releases)
    : heap_(heap), endpoints_(endpoints), am_dispatcher_(am_dispatcher), heap_releases_(heap_releases) {
    am_dispatcher.route(PacketKind::rma_requests, [this](const Packet& packet) { serve(packet); });
    heap.before_giving_back([this](std::span<std::byte> block) { close(block); });
}

AmRmaTarget::~AmRmaTarget() { heap_.before_giving_back(nullptr); }

void AmRmaTarget::serve(const Packet& packet) {
    for (utils::Bytes rest = packet.payload; !rest.empty();) {
        const auto order = utils::take<RmaHeader>(rest);
        serve(packet.source, order, rest);
    }
}

void AmRmaTarget::serve(int rank, const RmaHeader& order, utils::Bytes& rest) {
    switch (order.type) {
        case RmaHeader::Type::put:
            if (order.size > rest.size()) refuse_order(rank, "a put that is cut short");
            utils::write_shared(range(rank, order.offset, order.size).data(), rest.first(order.size));
            rest = rest.subspan(order.size);
            return;
        case RmaHeader::Type::update: apply(rank, order, rest); return;
        case RmaHeader::Type::fetch: return answer(rank, utils::bytes_of(apply(rank, order, rest)));
        case RmaHeader::Type::get: {
            const std::span<std::byte> source = range(rank, order.offset, order.size);
            if (order.size > endpoints_[rank].transport.traits().largest_message)
                refuse_order(rank, "a get that fits no packet");
            if (order.size > sizeof(std::uint64_t)) return answer(rank, source);
            std::array<std::byte, sizeof(std::uint64_t)> word{};
            utils::read_shared(source.data(), std::span(word).first(order.size));
            return answer(rank, std::span(word).first(order.size));
        }
        case RmaHeader::Type::flush: return answer(rank, {});
        case RmaHeader::Type::key: return send_key(rank, range(rank, order.offset, utils::take<std::uint64_t>(rest)));
    }
    refuse_order(rank, "an order of an unknown form");
}

std::span<std::byte> AmRmaTarget::range(int rank, std::uint64_t offset, std::uint64_t size) const {
    if (offset > heap_.limit() || size > heap_.limit() - offset)
        refuse_order(rank, "an order for memory outside the heap");
    return heap_.bytes().subspan(offset, size);
}

std::uint64_t AmRmaTarget::apply(int rank, const RmaHeader& order, utils::Bytes& rest) const {
    if ((order.size != 4 && order.size != 8) || (order.offset & (order.size - 1)) != 0 ||
        order.operation > TENON_ATOMIC_COMPARE_EXCHANGE)
        refuse_order(rank, "an atomic that does not exist");
    std::uint64_t previous = 0;
    const auto operand = utils::take<std::uint64_t>(rest);
    const std::uint64_t expected = order.type == RmaHeader::Type::fetch ? utils::take<std::uint64_t>(rest) : 0;
    utils::apply_atomic(range(rank, order.offset, order.size).data(),
                        {order.operation, order.size, operand, expected, &previous});
    return previous;
}

void AmRmaTarget::send_key(int rank, std::span<std::byte> block) {
    framework::Transport& transport = endpoints_[rank].transport;
    const std::scoped_lock lock(mutex_);
    framework::Transport::Region& region = exposed_[{block.data(), &transport}];
    if (!region) region = transport.register_uncached(block);
    const bool fits = region && region->size == block.size() && region->key_size <= transport.traits().largest_message;
    answer(rank, fits ? utils::Bytes(static_cast<const std::byte*>(region->key), region->key_size) : utils::Bytes());
}

// No cache watches shared memory. This rank's are told of the block, and those of its neighbours see the count rise.
void AmRmaTarget::close(std::span<std::byte> block) {
    const std::scoped_lock lock(mutex_);
    ++heap_releases_;
    for (const auto& transport : endpoints_.transports()) {
        exposed_.erase({block.data(), transport.get()});
        transport->rcache().invalidate(block.data(), block.size());
        transport->rcache().catch_up();
    }
}

}  // namespace tenon::base
