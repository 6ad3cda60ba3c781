#include "base/rma/rma_endpoint.hpp"

#include "base/p2p/completion.hpp"
#include "utils/at_scope_exit.hpp"

namespace tenon::base {
namespace {

std::size_t largest_small_on(const framework::Transport& transport, std::size_t on_network) {
    if (!transport.reaches_memory()) return SIZE_MAX;
    return transport.declares(TENON_TRANSPORT_CROSSES_NODES) ? on_network : 0;
}

}  // namespace

RmaEndpoint::RmaEndpoint(Endpoint& peer, RkeyCache::Rkey heap, AmDispatcher& am_dispatcher, Engine& engine,
                         const Sizes& sizes)
    : peer_(peer),
      engine_(engine),
      heap_(std::move(heap)),
      largest_small_(largest_small_on(peer.transport, sizes.largest_small)),
      am_origin_(peer, am_dispatcher, engine, sizes.batch) {}

template <class Start>
bool RmaEndpoint::through_transport(RkeyCache& block, std::size_t offset, const char* entry, Start start) {
    const auto open = [&] {
        const std::string key = am_origin_.key_of(block.block());
        return key.empty() ? nullptr : peer_.transport.attach(peer_.endpoint, std::as_bytes(std::span(key)));
    };
    const RkeyCache::Rkey& rkey = heap_ ? heap_ : block.to(peer_.rank, open);
    if (!rkey) return false;
    if (heap_) offset += block.block().offset;
    am_origin_.flush();
    const utils::AtScopeExit left([this] { engine_.handoff().note_leaving(); });
    return complete(engine_, peer_.transport, entry,
                    [&](tenon_completion* completion) { return start(*rkey, offset, completion); });
}

void RmaEndpoint::put(RkeyCache& block, std::size_t offset, utils::Bytes source) {
    const auto start = [&](auto& remote, std::size_t at, auto* completion) {
        return remote.put(at, source, completion);
    };
    const Block range = flush_overlapping(block, offset, source.size());
    if (source.size() > largest_small_ && through_transport(block, offset, "put", start)) {
        pending_writes_.add(range);
    } else {
        am_origin_.put(range.offset, source);
    }
}

void RmaEndpoint::get(RkeyCache& block, std::size_t offset, std::span<std::byte> target) {
    const auto start = [&](auto& remote, std::size_t at, auto* completion) {
        return remote.get(at, target, completion);
    };
    const Block range = flush_overlapping(block, offset, target.size());
    if (target.size() <= largest_small_ || !through_transport(block, offset, "get", start))
        am_origin_.get(range.offset, target);
}

// A native fetching atomic would first have to wait for the unconfirmed active messages. If there are any, it is sent
// as an active message behind them.
void RmaEndpoint::atomic(RkeyCache& block, std::size_t offset, const tenon_atomic& atomic) {
    const auto start = [&](auto& remote, std::size_t at, auto* completion) {
        return remote.atomic(at, atomic, completion);
    };
    const Block range = flush_overlapping(block, offset, atomic.width);
    const bool fetches = atomic.previous != nullptr;
    const bool suits_transport = peer_.transport.declares(TENON_TRANSPORT_COHERENT_ATOMICS) &&
                                 (fetches ? am_origin_.is_flushed() : atomic.width > largest_small_);
    if (suits_transport && through_transport(block, offset, "atomic", start)) {
        if (!fetches) pending_writes_.add(range);
    } else if (fetches) {
        am_origin_.fetch_atomic(range.offset, atomic);
    } else {
        am_origin_.atomic(range.offset, atomic);
    }
}

void RmaEndpoint::flush() {
    const AmRmaOrigin::Ticket ticket = am_origin_.start_flush();
    flush_transport();
    engine_.wait({Activity::transfer}, [&] { return am_origin_.has_reply(ticket); });
}

// Only native writes need a flush. Active messages arrive in order, and a later native operation waits for them anyway.
void RmaEndpoint::fence() {
    flush_transport();
    am_origin_.flush_batch();
}

void RmaEndpoint::flush_transport() {
    if (pending_writes_.is_empty()) return;
    const PendingWrites::Mark mark = pending_writes_.mark();
    complete(engine_, peer_.transport, "flush",
             [&](auto* completion) { return peer_.transport.flush(peer_.endpoint, completion); });
    pending_writes_.remove_up_to(mark);
}

Block RmaEndpoint::flush_overlapping(const RkeyCache& block, std::size_t offset, std::size_t size) {
    const Block range{block.block().offset + offset, size};
    if (pending_writes_.needs_flush_before(range)) flush_transport();
    return range;
}

}  // namespace tenon::base
