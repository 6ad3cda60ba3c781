#include "base/memory/route.hpp"

#include "base/peers/completion.hpp"
#include "utils/at_scope_exit.hpp"

namespace tenon::base {
namespace {

std::size_t largest_small_on(const framework::Transport& transport, std::size_t on_network) {
    if (!transport.reaches_memory()) return SIZE_MAX;
    return transport.declares(TENON_TRANSPORT_CROSSES_NODES) ? on_network : 0;
}

}  // namespace

Route::Route(Peer& peer, Windows::Window heap, Messenger& messenger, Engine& engine, const Sizes& sizes)
    : peer_(peer),
      engine_(engine),
      heap_(std::move(heap)),
      largest_small_(largest_small_on(peer.transport, sizes.largest_small)),
      courier_(peer, messenger, engine, sizes.batch) {}

template <class Start>
bool Route::through_transport(Windows& block, std::size_t offset, const char* entry, Start start) {
    const auto open = [&] {
        const std::string key = courier_.key_of(block.block());
        return key.empty() ? nullptr : peer_.transport.attach(peer_.endpoint, std::as_bytes(std::span(key)));
    };
    const Windows::Window& window = heap_ ? heap_ : block.to(peer_.rank, open);
    if (!window) return false;
    if (heap_) offset += block.block().offset;
    courier_.flush();
    const utils::AtScopeExit left([this] { engine_.attendance().note_leaving(); });
    return complete(engine_, peer_.transport, entry,
                    [&](tenon_completion* completion) { return start(*window, offset, completion); });
}

void Route::put(Windows& block, std::size_t offset, utils::Bytes source) {
    const auto start = [&](auto& remote, std::size_t at, auto* completion) {
        return remote.put(at, source, completion);
    };
    const Block range = clear_way(block, offset, source.size());
    if (source.size() > largest_small_ && through_transport(block, offset, "put", start)) {
        unflushed_.add(range);
    } else {
        courier_.put(range.offset, source);
    }
}

void Route::get(Windows& block, std::size_t offset, std::span<std::byte> target) {
    const auto start = [&](auto& remote, std::size_t at, auto* completion) {
        return remote.get(at, target, completion);
    };
    const Block range = clear_way(block, offset, target.size());
    if (target.size() <= largest_small_ || !through_transport(block, offset, "get", start))
        courier_.get(range.offset, target);
}

// One that fetches would have to wait for earlier packets, so it travels with them.
void Route::atomic(Windows& block, std::size_t offset, const tenon_atomic& atomic) {
    const auto start = [&](auto& remote, std::size_t at, auto* completion) {
        return remote.atomic(at, atomic, completion);
    };
    const Block range = clear_way(block, offset, atomic.width);
    const bool fetches = atomic.previous != nullptr;
    const bool suits_transport = peer_.transport.declares(TENON_TRANSPORT_COHERENT_ATOMICS) &&
                                 (fetches ? courier_.is_settled() : atomic.width > largest_small_);
    if (suits_transport && through_transport(block, offset, "atomic", start)) {
        if (!fetches) unflushed_.add(range);
    } else if (fetches) {
        courier_.fetch(range.offset, atomic);
    } else {
        courier_.update(range.offset, atomic);
    }
}

void Route::flush() {
    const Courier::Ticket ticket = courier_.start_flush();
    flush_transport();
    engine_.wait({Activity::transfer}, [&] { return courier_.has_answered(ticket); });
}

// Packets keep their order, and the transport's operations wait for them in any case.
void Route::fence() {
    flush_transport();
    courier_.ship();
}

void Route::flush_transport() {
    if (unflushed_.is_empty()) return;
    const Unflushed::Mark mark = unflushed_.mark();
    complete(engine_, peer_.transport, "flush",
             [&](auto* completion) { return peer_.transport.flush(peer_.endpoint, completion); });
    unflushed_.remove_up_to(mark);
}

Block Route::clear_way(const Windows& block, std::size_t offset, std::size_t size) {
    const Block range{block.block().offset + offset, size};
    if (unflushed_.is_in_the_way(range)) flush_transport();
    return range;
}

}  // namespace tenon::base
