#include "base/rma/remote_memory.hpp"

#include "utils/shared_access.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <sched.h>

namespace tenon::base {
namespace {

constexpr const char* heap_key = "heap";

// A poll costs as much as dozens of reads. So one comes after 256 reads, or after 8 that wait.
constexpr unsigned own_reads_per_poll = 256;
constexpr unsigned weight_of_repeated_read = 32;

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
      own_rank_(bootstrap.proc_info().rank),
      sizes_(sizes),
      mappings_(static_cast<std::size_t>(endpoints.size())),
      rma_endpoints_(mappings_.size()),
      am_target_(heap, endpoints, am_dispatcher, sizes.batch, control_block.heap_releases()) {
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
    am_dispatcher.on_halt([this] { halt(); });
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
    RmaEndpoint& made = *owned_.emplace_back(std::make_unique<RmaEndpoint>(
        peer, std::move(whole), needs_service(peer.transport), am_dispatcher_, engine_, sizes_, active_));
    rma_endpoints_[static_cast<std::size_t>(rank)].store(&made, std::memory_order_release);
    return made;
}

std::byte* RemoteMemory::map(int rank) {
    rma_endpoint(rank);
    return mappings_[static_cast<std::size_t>(rank)].load(std::memory_order_acquire);
}

template <class Action>
auto RemoteMemory::halting_on_error(Action action) {
    try {
        return action();
    } catch (...) {
        if (has_started_any_.load(std::memory_order_relaxed) && !engine_.is_closed()) {
            engine_.raise(NodeControlBlock::Cause::transport);
            engine_.halt_transports();
        }
        throw;
    }
}

RmaEndpoint& RemoteMemory::rma_endpoint_for(int rank, RmaMode mode) {
    if (!mode.waits && !has_started_any_.load(std::memory_order_relaxed)) has_started_any_ = true;
    this_thread.last_own_read = nullptr;
    return rma_endpoint(rank);
}

void RemoteMemory::put(int rank, RkeyCache& block, std::size_t offset, utils::Bytes source, const PutSignal* signal,
                       RmaMode mode) {
    if (source.empty() && signal == nullptr) return;
    if (std::byte* heap = mapped(rank)) {
        utils::write_shared(heap + block.block().offset + offset, source);
        if (signal != nullptr) apply_with_cpu(heap + signal->offset, signal->atomic);
        return;
    }
    halting_on_error([&] { rma_endpoint_for(rank, mode).put(block, offset, source, signal, mode); });
}

bool RemoteMemory::try_put_word(int rank, std::size_t offset, std::uint64_t word, RmaContext context) {
    RmaEndpoint* const endpoint = find_rma_endpoint(rank);
    if (endpoint == nullptr || mappings_[static_cast<std::size_t>(rank)].load(std::memory_order_relaxed) != nullptr ||
        !endpoint->sends_words_as_messages() || engine_.is_closed())
        return false;
    this_thread.last_own_read = nullptr;
    halting_on_error([&] { endpoint->am_origin().put_word(offset, word, context); });
    return true;
}

void RemoteMemory::get(int rank, RkeyCache& block, std::size_t offset, std::span<std::byte> target, RmaMode mode) {
    if (target.empty()) return;
    if (std::byte* heap = mapped(rank)) {
        std::byte* const source = heap + block.block().offset + offset;
        if (polls_in_reads_of(rank)) note_own_read(source, target.size());
        return utils::read_shared(source, target);
    }
    halting_on_error([&] { rma_endpoint_for(rank, mode).get(block, offset, target, mode); });
}

void RemoteMemory::atomic(int rank, RkeyCache& block, std::size_t offset, const tenon_atomic& atomic,
                          RmaContext context) {
    if (std::byte* heap = mapped(rank)) {
        std::byte* const word = heap + block.block().offset + offset;
        if (atomic.previous != nullptr && polls_in_reads_of(rank)) note_own_read(word, atomic.width);
        return apply_with_cpu(word, atomic);
    }
    halting_on_error([&] { rma_endpoint_for(rank, {}).atomic(block, offset, atomic, context); });
}

void RemoteMemory::start_atomic(int rank, RkeyCache& block, std::size_t offset, const tenon_atomic& atomic,
                                std::span<std::byte> fetched, RmaContext context) {
    if (mapped(rank) != nullptr) {
        std::uint64_t previous = 0;
        tenon_atomic fetching = atomic;
        fetching.previous = &previous;
        this->atomic(rank, block, offset, fetching, context);
        return store_word(fetched, previous);
    }
    halting_on_error(
        [&] { rma_endpoint_for(rank, {.waits = false}).start_atomic(block, offset, atomic, fetched, context); });
}

// A thread that reads the same value from one address again and again, and accesses no other rank meanwhile, is
// waiting. It then sends what it has aggregated, and yields if ranks outnumber CPUs.
void RemoteMemory::note_own_read(const void* address, std::size_t size) {
    ThreadState& thread = this_thread;
    std::uint64_t value = 0;
    utils::read_shared(static_cast<std::byte*>(const_cast<void*>(address)),
                       std::as_writable_bytes(std::span(&value, 1)).first(std::min(size, sizeof value)));
    const bool is_waiting = thread.last_own_read == address && thread.last_own_value == value;
    thread.last_own_read = address;
    thread.last_own_value = value;
    thread.own_reads += is_waiting ? weight_of_repeated_read : 1;
    if (thread.own_reads < own_reads_per_poll || engine_.is_closed()) return;
    thread.own_reads = 0;
    if (is_waiting) engine_.end_streams();
    if (!halting_on_error([this] { return engine_.poll_packets(); }) && is_waiting && !engine_.may_spin())
        ::sched_yield();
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

std::vector<int> RemoteMemory::active_ranks() {
    std::vector<int> ranks;
    for (ActiveList<int>* list : {&active_.native, &active_.by_message}) {
        if (!list->empty()) std::ranges::copy(list->copy(), std::back_inserter(ranks));
    }
    std::ranges::sort(ranks);
    ranks.erase(std::ranges::unique(ranks).begin(), ranks.end());
    return ranks;
}

RemoteMemory::Flush::Flush(RemoteMemory& memory, RmaContext context) : memory_(memory) {
    memory.halting_on_error([&] {
        for (const int rank : memory.active_ranks()) unfinished_.emplace_back(*memory.find_rma_endpoint(rank), context);
    });
}

bool RemoteMemory::Flush::test() {
    memory_.halting_on_error(
        [this] { std::erase_if(unfinished_, [](RmaEndpoint::Flush& one) { return one.test(); }); });
    return unfinished_.empty();
}

void RemoteMemory::flush_active(RmaContext context) {
    Flush flush(*this, context);
    halting_on_error([&] { engine_.wait({Activity::transfer}, [&] { return flush.test(); }); });
}

void RemoteMemory::flush_one(int rank, RmaContext context) {
    RmaEndpoint* const endpoint = find_rma_endpoint(rank);
    if (endpoint == nullptr) return;
    halting_on_error([&] {
        RmaEndpoint::Flush flush(*endpoint, context);
        engine_.wait({Activity::transfer}, [&] { return flush.test(); });
    });
}

void RemoteMemory::flush_all_transports() {
    flush_transports();
    for (const auto& transport : endpoints_.transports())
        complete(engine_, *transport, "flush", [&](auto* completion) { return transport->flush(nullptr, completion); });
}

void RemoteMemory::fence(RmaContext context) {
    if (!needs_flush()) return;
    halting_on_error([&] {
        for (const int rank : active_ranks()) find_rma_endpoint(rank)->fence(context);
    });
}

void RemoteMemory::fence_at(int rank) {
    if (RmaEndpoint* one = needs_flush() ? find_rma_endpoint(rank) : nullptr)
        halting_on_error([&] { one->fence(all_contexts); });
}

void RemoteMemory::halt() noexcept {
    for (const std::atomic<RmaEndpoint*>& slot : rma_endpoints_) {
        if (RmaEndpoint* one = slot.load(std::memory_order_acquire)) one->am_origin().halt();
    }
}

}  // namespace tenon::base
