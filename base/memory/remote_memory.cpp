#include "base/memory/remote_memory.hpp"

#include "utils/shared_access.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

namespace tenon::base {
namespace {

std::string key_name(const framework::Transport& transport) { return "heap." + transport.component().name(); }

[[noreturn]] void throw_declined(const framework::Transport& transport) {
    throw Error(fmt::format("transport {} declines symmetric memory: {}", transport.component().name(),
                            framework::take_reason()));
}

}  // namespace

RemoteMemory::RemoteMemory(Heap& heap, Bootstrap& bootstrap, Peers& peers, Messenger& messenger, Engine& engine,
                           Board& board)
    : heap_(heap),
      bootstrap_(bootstrap),
      peers_(peers),
      messenger_(messenger),
      engine_(engine),
      board_(board),
      mappings_(static_cast<std::size_t>(peers.size())),
      remotes_(mappings_.size()) {
    for (const auto& transport : peers.transports()) {
        const auto& region = exposed_.emplace_back(transport->expose(heap.bytes()));
        if (!region) throw_declined(*transport);
        if (region->address != heap.bytes().data()) throw Error("the rcache gave a region that starts before the heap");
        bootstrap.put(key_name(*transport), std::string(static_cast<const char*>(region->key), region->key_size));
    }
    mappings_[static_cast<std::size_t>(bootstrap.place().rank)] = heap.bytes().data();
    messenger.route(PacketKind::signal, [this](const Packet& packet) { receive_signal(packet); });
}

const framework::Transport::Remote& RemoteMemory::attach(int rank) {
    engine_.require_open("access to another rank's memory");
    const std::scoped_lock lock(mutex_);
    auto& remote = remotes_[static_cast<std::size_t>(rank)];
    if (remote) return *remote;

    Peer& peer = peers_[rank];
    const std::string key = bootstrap_.get(rank, key_name(peer.transport));
    remote = peer.transport.attach(peer.endpoint, std::as_bytes(std::span(key)));
    if (!remote) throw_declined(peer.transport);
    if (remote->mapped() == nullptr) has_unmapped_ = true;
    mappings_[static_cast<std::size_t>(rank)].store(remote->mapped(), std::memory_order_release);
    return *remote;
}

template <class Start>
void RemoteMemory::through_transport(int rank, const char* entry, Start start) {
    const framework::Transport::Remote& remote = attach(rank);
    const framework::Transport& transport = peers_[rank].transport;
    if (!complete(engine_, transport, entry, [&](tenon_completion* completion) { return start(remote, completion); })) {
        throw_declined(transport);
    }
}

void RemoteMemory::put(int rank, std::size_t offset, utils::Bytes source) {
    if (source.empty()) return;
    if (std::byte* heap = mapped(rank)) {
        utils::write_shared(heap + offset, source);
    } else {
        through_transport(rank, "put",
                          [&](auto& remote, auto* completion) { return remote.put(offset, source, completion); });
    }
}

void RemoteMemory::get(int rank, std::size_t offset, std::span<std::byte> target) {
    if (target.empty()) return;
    if (std::byte* heap = mapped(rank)) {
        utils::read_shared(heap + offset, target);
    } else {
        through_transport(rank, "get",
                          [&](auto& remote, auto* completion) { return remote.get(offset, target, completion); });
    }
}

void RemoteMemory::atomic(int rank, std::size_t offset, const tenon_atomic& atomic) {
    if (std::byte* heap = mapped(rank)) {
        utils::apply_atomic(heap + offset, atomic);
    } else {
        through_transport(rank, "atomic",
                          [&](auto& remote, auto* completion) { return remote.atomic(offset, atomic, completion); });
    }
}

void RemoteMemory::send_signal(int rank, std::size_t offset, std::uint64_t value) {
    messenger_.send(rank, {PacketKind::signal, 0, offset / sizeof(tenon_flag)}, utils::bytes_of(value));
}

void RemoteMemory::receive_signal(const Packet& packet) {
    utils::Bytes payload = packet.payload;
    const std::size_t offset = packet.label.id * sizeof(tenon_flag);
    if (offset >= heap_.bytes().size())
        throw Error(fmt::format("rank {} sent a signal that fits no flag", packet.source));
    raise_flag(&heap_.bytes()[offset], utils::take<std::uint64_t>(payload));
}

bool RemoteMemory::Flush::test() {
    for (; !transports_.empty(); transports_ = transports_.subspan(1)) {
        framework::Transport& transport = *transports_.front();
        const tenon_status status =
            completion_.test([&](auto* completion) { return transport.flush(nullptr, completion); });
        if (!transport.component().ok_unless(TENON_PENDING, status, "flush")) return false;
    }
    return true;
}

void RemoteMemory::flush_all_transports() {
    Flush flush(*this);
    engine_.wait({Activity::transfer}, [&] { return flush.test(); });
}

void RemoteMemory::flush_transport_of(int rank) {
    Peer* peer = peers_.connected(rank);
    if (peer == nullptr || !needs_flush()) return;
    complete(engine_, peer->transport, "flush",
             [&](auto* completion) { return peer->transport.flush(peer->endpoint, completion); });
}

}  // namespace tenon::base
