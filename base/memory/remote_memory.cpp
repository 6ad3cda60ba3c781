#include "base/memory/remote_memory.hpp"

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

RemoteMemory::RemoteMemory(Heap& heap, Bootstrap& bootstrap, Peers& peers, Messenger& messenger, Engine& engine,
                           Board& board, const Route::Sizes& sizes)
    : heap_(heap),
      bootstrap_(bootstrap),
      peers_(peers),
      messenger_(messenger),
      engine_(engine),
      board_(board),
      sizes_(sizes),
      mappings_(static_cast<std::size_t>(peers.size())),
      routes_(mappings_.size()),
      unmapped_(mappings_.size()),
      steward_(heap, peers, messenger, board.heap_releases()) {
    if (framework::Transport* provider = heap.provider(); provider != nullptr && provider->reaches_memory()) {
        exposed_ = provider->expose_for_long(heap.bytes());
        if (!exposed_) throw_declined(*provider);
        bootstrap.offer(heap_key, std::string(static_cast<const char*>(exposed_->key), exposed_->key_size));
    }
    if (heap.provider() != nullptr) {  // otherwise it is private memory, which a cache can watch
        for (const auto& transport : peers.transports()) transport->rcache().manage(heap.bytes());
    }
    mappings_[static_cast<std::size_t>(bootstrap.place().rank)] = heap.bytes().data();
    messenger.route(PacketKind::signal, [this](const Packet& packet) { receive_signal(packet); });
    messenger.route(PacketKind::receipt,
                    [this](const Packet& packet) { route(packet.source).courier().hear(packet.payload); });
    engine.attach(*this);
}

bool RemoteMemory::needs_service(const framework::Transport& transport) const {
    return !exposed_ || &transport != heap_.provider() || transport.declares(TENON_TRANSPORT_CROSSES_NODES) ||
           !transport.declares(TENON_TRANSPORT_COHERENT_ATOMICS);
}

Route& RemoteMemory::make_route(int rank) {
    const std::scoped_lock lock(mutex_);
    if (Route* existing = existing_route(rank)) return *existing;

    Peer& peer = peers_[rank];
    Windows::Window whole;
    if (exposed_ && &peer.transport == heap_.provider()) {
        const std::string key = bootstrap_.get(rank, heap_key);
        whole = peer.transport.attach(peer.endpoint, std::as_bytes(std::span(key)));
    }
    std::atomic<std::byte*>& mapping = mappings_[static_cast<std::size_t>(rank)];
    if (whole && mapping == nullptr) mapping = whole->mapped();
    if (mapping != nullptr && rank != bootstrap_.place().rank && board_.local_rank_of(rank) >= 0) {
        for (const auto& transport : peers_.transports())
            transport->rcache().manage_shared({mapping.load(), heap_.bytes().size()}, board_.heap_releases());
    }
    Route& made = *owned_.emplace_back(std::make_unique<Route>(peer, std::move(whole), messenger_, engine_, sizes_));
    if (mapping == nullptr) {
        unmapped_[unmapped_count_] = &made;
        ++unmapped_count_;
    }
    routes_[static_cast<std::size_t>(rank)].store(&made, std::memory_order_release);
    return made;
}

std::byte* RemoteMemory::map(int rank) {
    route(rank);
    return mappings_[static_cast<std::size_t>(rank)].load(std::memory_order_acquire);
}

void RemoteMemory::put(int rank, Windows& block, std::size_t offset, utils::Bytes source) {
    if (source.empty()) return;
    if (std::byte* heap = mapped(rank)) return utils::write_shared(heap + block.block().offset + offset, source);
    route(rank).put(block, offset, source);
}

void RemoteMemory::get(int rank, Windows& block, std::size_t offset, std::span<std::byte> target) {
    if (target.empty()) return;
    if (std::byte* heap = mapped(rank)) return utils::read_shared(heap + block.block().offset + offset, target);
    route(rank).get(block, offset, target);
}

void RemoteMemory::atomic(int rank, Windows& block, std::size_t offset, const tenon_atomic& atomic) {
    if (std::byte* heap = mapped(rank)) return utils::apply_atomic(heap + block.block().offset + offset, atomic);
    route(rank).atomic(block, offset, atomic);
}

Messenger::Ticket RemoteMemory::send_signal(int rank, std::size_t offset, std::uint64_t value) {
    return messenger_.send(rank, {PacketKind::signal, 0, offset / sizeof(tenon_flag)}, utils::bytes_of(value));
}

void RemoteMemory::receive_signal(const Packet& packet) {
    utils::Bytes payload = packet.payload;
    const std::size_t offset = packet.label.id * sizeof(tenon_flag);
    if (offset >= heap_.bytes().size())
        throw Error(fmt::format("rank {} sent a signal that fits no flag", packet.source));
    raise_flag(&heap_.bytes()[offset], utils::take<std::uint64_t>(payload));
}

RemoteMemory::Flush::Flush(RemoteMemory& memory)
    : transports_(memory.peers_.transports()), completion_(memory.engine_) {
    for (Route* one : memory.unmapped()) {
        if (!one->is_settled()) errands_.push_back({one, one->unflushed().mark(), one->courier().start_flush()});
    }
}

bool RemoteMemory::Flush::test() {
    for (; !transports_.empty(); transports_ = transports_.subspan(1)) {
        framework::Transport& transport = *transports_.front();
        const tenon_status status =
            completion_.test([&](auto* completion) { return transport.flush(nullptr, completion); });
        if (!transport.component().ok_unless(TENON_PENDING, status, "flush")) return false;
    }
    for (; !errands_.empty(); errands_.pop_back()) {
        const Errand& errand = errands_.back();
        if (!errand.route->courier().has_answered(errand.receipt)) return false;
        errand.route->unflushed().remove_up_to(errand.mark);
    }
    return true;
}

void RemoteMemory::flush_all_transports() {
    Flush flush(*this);
    engine_.wait({Activity::transfer}, [&] { return flush.test(); });
}

void RemoteMemory::flush_transport_of(int rank) {
    if (Route* one = unmapped().empty() ? nullptr : existing_route(rank)) one->flush();
}

void RemoteMemory::fence() {
    for (Route* one : unmapped()) one->fence();
}

void RemoteMemory::fence(int rank) {
    if (Route* one = unmapped().empty() ? nullptr : existing_route(rank)) one->fence();
}

void RemoteMemory::ship() {
    for (Route* one : unmapped()) one->courier().ship();
}

}  // namespace tenon::base
