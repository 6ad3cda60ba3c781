#include "base/rma/remote_memory.hpp"

#include "utils/shared_access.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

namespace tenon::base {
namespace {

constexpr const char* heap_key = "heap";

[[noreturn]] void throw_declined(const framework::Transport& transport) {
    throw Error(fmt::format("transport {} declines symmetric memory: {}", transport.component().name(),
                            framework::take_reason()));
}

}  // namespace

RemoteMemory::RemoteMemory(Heap& heap, Bootstrap& bootstrap, EndpointTable& endpoints, AmDispatcher& am_dispatcher,
                           Engine& engine, NodeControlBlock& control_block, const RmaEndpoint::Sizes& sizes)
    : heap_(heap),
      bootstrap_(bootstrap),
      endpoints_(endpoints),
      am_dispatcher_(am_dispatcher),
      engine_(engine),
      control_block_(control_block),
      sizes_(sizes),
      mappings_(static_cast<std::size_t>(endpoints.size())),
      rma_endpoints_(mappings_.size()),
      unmapped_(mappings_.size()),
      am_target_(heap, endpoints, am_dispatcher, control_block.heap_releases()) {
    if (framework::Transport* provider = heap.provider(); provider != nullptr && provider->reaches_memory()) {
        registered_ = provider->register_uncached(heap.bytes());
        if (!registered_) throw_declined(*provider);
        bootstrap.put_deferred(heap_key,
                               std::string(static_cast<const char*>(registered_->key), registered_->key_size));
    }
    if (heap.provider() != nullptr) {  // otherwise it is private memory, which a registration cache monitors itself
        for (const auto& transport : endpoints.transports()) transport->rcache().manage(heap.bytes());
    }
    mappings_[static_cast<std::size_t>(bootstrap.proc_info().rank)] = heap.bytes().data();
    am_dispatcher.route(PacketKind::signal, [this](const Packet& packet) { receive_signal(packet); });
    am_dispatcher.route(PacketKind::rma_reply, [this](const Packet& packet) {
        rma_endpoint(packet.source).am_origin().on_packet(packet.payload);
    });
}

bool RemoteMemory::needs_service(const framework::Transport& transport) const {
    return !registered_ || &transport != heap_.provider() || transport.declares(TENON_TRANSPORT_CROSSES_NODES) ||
           !transport.declares(TENON_TRANSPORT_COHERENT_ATOMICS);
}

RmaEndpoint& RemoteMemory::make_rma_endpoint(int rank) {
    const std::scoped_lock lock(mutex_);
    if (RmaEndpoint* existing = find_rma_endpoint(rank)) return *existing;

    Endpoint& peer = endpoints_[rank];
    RkeyCache::Rkey whole;
    if (registered_ && &peer.transport == heap_.provider()) {
        const std::string key = bootstrap_.get(rank, heap_key);
        whole = peer.transport.attach(peer.endpoint, std::as_bytes(std::span(key)));
    }
    std::atomic<std::byte*>& mapping = mappings_[static_cast<std::size_t>(rank)];
    if (whole && mapping == nullptr) mapping = whole->mapped();
    if (mapping != nullptr && rank != bootstrap_.proc_info().rank && control_block_.local_rank_of(rank) >= 0) {
        for (const auto& transport : endpoints_.transports())
            transport->rcache().manage_shared({mapping.load(), heap_.bytes().size()}, control_block_.heap_releases());
    }
    RmaEndpoint& made =
        *owned_.emplace_back(std::make_unique<RmaEndpoint>(peer, std::move(whole), am_dispatcher_, engine_, sizes_));
    if (mapping == nullptr) {
        unmapped_[unmapped_count_] = &made;
        ++unmapped_count_;
    }
    rma_endpoints_[static_cast<std::size_t>(rank)].store(&made, std::memory_order_release);
    return made;
}

std::byte* RemoteMemory::map(int rank) {
    rma_endpoint(rank);
    return mappings_[static_cast<std::size_t>(rank)].load(std::memory_order_acquire);
}

void RemoteMemory::put(int rank, RkeyCache& block, std::size_t offset, utils::Bytes source) {
    if (source.empty()) return;
    if (std::byte* heap = mapped(rank)) return utils::write_shared(heap + block.block().offset + offset, source);
    rma_endpoint(rank).put(block, offset, source);
}

void RemoteMemory::get(int rank, RkeyCache& block, std::size_t offset, std::span<std::byte> target) {
    if (target.empty()) return;
    if (std::byte* heap = mapped(rank)) return utils::read_shared(heap + block.block().offset + offset, target);
    rma_endpoint(rank).get(block, offset, target);
}

void RemoteMemory::atomic(int rank, RkeyCache& block, std::size_t offset, const tenon_atomic& atomic) {
    if (std::byte* heap = mapped(rank)) return utils::apply_atomic(heap + block.block().offset + offset, atomic);
    rma_endpoint(rank).atomic(block, offset, atomic);
}

AmDispatcher::Ticket RemoteMemory::send_signal(int rank, std::size_t offset, std::uint64_t value) {
    return am_dispatcher_.send(rank, {PacketKind::signal, 0, offset / sizeof(tenon_flag)}, utils::bytes_of(value));
}

void RemoteMemory::receive_signal(const Packet& packet) {
    utils::Bytes payload = packet.payload;
    const std::size_t offset = packet.wire_tag.id * sizeof(tenon_flag);
    if (offset >= heap_.bytes().size())
        throw Error(fmt::format("rank {} sent a signal that fits no flag", packet.source));
    set_flag(&heap_.bytes()[offset], utils::take<std::uint64_t>(payload));
}

RemoteMemory::Flush::Flush(RemoteMemory& memory)
    : transports_(memory.endpoints_.transports()), completion_(memory.engine_) {
    for (RmaEndpoint* one : memory.unmapped()) {
        if (!one->is_flushed())
            pending_flushes_.push_back({one, one->pending_writes().mark(), one->am_origin().start_flush()});
    }
}

bool RemoteMemory::Flush::test() {
    for (; !transports_.empty(); transports_ = transports_.subspan(1)) {
        framework::Transport& transport = *transports_.front();
        const tenon_status status =
            completion_.test([&](auto* completion) { return transport.flush(nullptr, completion); });
        if (!transport.component().ok_unless(TENON_PENDING, status, "flush")) return false;
    }
    for (; !pending_flushes_.empty(); pending_flushes_.pop_back()) {
        const PendingFlush& peer_flush = pending_flushes_.back();
        if (!peer_flush.rma_endpoint->am_origin().has_reply(peer_flush.reply)) return false;
        peer_flush.rma_endpoint->pending_writes().remove_up_to(peer_flush.mark);
    }
    return true;
}

void RemoteMemory::flush_all_transports() {
    Flush flush(*this);
    engine_.wait({Activity::transfer}, [&] { return flush.test(); });
}

void RemoteMemory::flush_transport_of(int rank) {
    if (RmaEndpoint* one = unmapped().empty() ? nullptr : find_rma_endpoint(rank)) one->flush();
}

void RemoteMemory::fence() {
    for (RmaEndpoint* one : unmapped()) one->fence();
}

void RemoteMemory::fence(int rank) {
    if (RmaEndpoint* one = unmapped().empty() ? nullptr : find_rma_endpoint(rank)) one->fence();
}

}  // namespace tenon::base
