#include "base/rma/rma_endpoint.hpp"

#include "base/p2p/completion.hpp"
#include "utils/at_scope_exit.hpp"

#include <array>
#include <bit>

namespace tenon::base {
namespace {

using NativeState = NativeOperations::State;

// A signal that follows a native put arrives a round trip later than one that shares a message with its data. Up to
// this size, that costs more than the message's copies.
constexpr std::size_t largest_with_signal = std::size_t{16} << 10;

std::size_t largest_small_on(const framework::Transport& transport, std::size_t on_network) {
    if (!transport.reaches_memory()) return SIZE_MAX;
    return transport.declares(TENON_TRANSPORT_CROSSES_NODES) ? on_network : 0;
}

template <class Real, class Bits>
std::uint64_t sum_of_bits(std::uint64_t one, std::uint64_t other) {
    return std::bit_cast<Bits>(std::bit_cast<Real>(static_cast<Bits>(one)) +
                               std::bit_cast<Real>(static_cast<Bits>(other)));
}

}  // namespace

RmaEndpoint::RmaEndpoint(Endpoint& peer, RkeyCache::Rkey heap, bool is_served, AmDispatcher& am_dispatcher,
                         Engine& engine, const Sizes& sizes, ActiveRanks& active)
    : peer_(peer),
      engine_(engine),
      heap_(std::move(heap)),
      avoids_messages_(heap_ && !is_served),
      largest_small_(largest_small_on(peer.transport, sizes.largest_small)),
      is_over_rdma_(sizes.is_network_rdma && peer.transport.declares(TENON_TRANSPORT_CROSSES_NODES)),
      am_origin_(peer, am_dispatcher, engine, sizes.batch, active.by_message),
      native_(peer, am_origin_, am_dispatcher, engine, active.native) {}

template <class Start>
bool RmaEndpoint::through_transport(RkeyCache& block, Operation operation, bool waits, const char* entry, Start start) {
    const auto open = [&] {
        const std::string key = am_origin_.key_of(block.block());
        return key.empty() ? nullptr : peer_.transport.attach(peer_.endpoint, std::as_bytes(std::span(key)));
    };
    const RkeyCache::Rkey& rkey = heap_ ? heap_ : block.to(peer_.rank, open);
    if (!rkey) return false;
    const std::size_t offset = operation.range.offset - (heap_ ? 0 : block.block().offset);
    am_origin_.flush_before(operation.range, operation.writes);
    if (!waits || operation.state == NativeState::unflushed) native_.await_room();

    const utils::AtScopeExit left([this] { engine_.handoff().note_leaving(); });
    auto completion = std::make_unique<Completion>(engine_);
    tenon_status status = TENON_PENDING;
    engine_.wait({Activity::transfer}, [&] {
        status = completion->test([&](tenon_completion* erased) { return start(*rkey, offset, erased); });
        return status != TENON_PENDING || (!waits && completion->has_started());
    });
    if (status == TENON_PENDING) {
        operation.state = NativeState::started;
        operation.completion = std::move(completion);
    } else if (!peer_.transport.component().ok_unless(TENON_DECLINED, status, entry)) {
        return false;
    }
    if (operation.state != NativeState::done) native_.add(std::move(operation));
    return true;
}

void RmaEndpoint::put(RkeyCache& block, std::size_t offset, utils::Bytes source, const PutSignal* signal,
                      RmaMode mode) {
    if (signal != nullptr && avoids_messages_) {
        put(block, offset, source, nullptr, mode);
        fence(mode.context);
        RkeyCache whole_heap({});
        return atomic(whole_heap, signal->offset, signal->atomic, mode.context);
    }
    const auto start = [&](auto& remote, std::size_t at, auto* completion) {
        return remote.put(at, source, completion);
    };
    const Block range = order_after_native(block, offset, source.size(), true);
    const bool is_small = source.size() <= largest_small_ ||
                          (signal != nullptr && largest_small_ != 0 && source.size() <= largest_with_signal);
    const std::span local(const_cast<std::byte*>(source.data()), source.size());
    if (!is_small && through_transport(block, {NativeState::unflushed, range, true, mode.context, nullptr, local},
                                       mode.waits, "put", start))
        source = {};
    if (signal != nullptr && !native_.is_empty()) {
        am_origin_.put(range.offset, std::exchange(source, {}), nullptr, mode.context);
        if (native_.hold(*signal, mode.context)) return;
    }
    am_origin_.put(range.offset, source, signal, mode.context);
}

// Over RDMA, a small get that is waited for has nothing to share a message with, and a message would wait for a target
// that computes. So the card serves it, unless it might first have to wait for the unconfirmed active messages.
void RmaEndpoint::get(RkeyCache& block, std::size_t offset, std::span<std::byte> target, RmaMode mode) {
    const auto start = [&](auto& remote, std::size_t at, auto* completion) {
        return remote.get(at, target, completion);
    };
    const Block range = order_after_native(block, offset, target.size(), false);
    const bool is_small = target.size() <= largest_small_ && !(is_over_rdma_ && mode.waits && am_origin_.is_flushed());
    if (is_small || !through_transport(block, {NativeState::done, range, false, mode.context, nullptr, target},
                                       mode.waits, "get", start))
        am_origin_.get(range.offset, target, mode);
}

// A native fetching atomic might first have to wait for the unconfirmed active messages. If there are any, it is sent
// as an active message behind them. No transport has a floating-point add.
void RmaEndpoint::atomic(RkeyCache& block, std::size_t offset, const tenon_atomic& atomic, RmaContext context) {
    if (atomic.operation == detail::atomic_float_add && avoids_messages_)
        return add_by_compare_exchange(block, offset, atomic, context);
    const auto start = [&](auto& remote, std::size_t at, auto* completion) {
        return remote.atomic(at, atomic, completion);
    };
    const Block range = order_after_native(block, offset, atomic.width, true);
    const bool fetches = atomic.previous != nullptr;
    const bool suits_transport = peer_.transport.declares(TENON_TRANSPORT_COHERENT_ATOMICS) &&
                                 atomic.operation != detail::atomic_float_add &&
                                 (fetches ? am_origin_.is_flushed() : atomic.width > largest_small_);
    if (suits_transport &&
        through_transport(block, {fetches ? NativeState::done : NativeState::unflushed, range, true, context}, true,
                          "atomic", start))
        return;
    if (!fetches) return am_origin_.atomic(range.offset, atomic, context);
    std::array<std::byte, sizeof(std::uint64_t)> word{};
    am_origin_.fetch_atomic(range.offset, atomic, std::span(word).first(atomic.width), {.context = context});
    utils::Bytes old = word;
    *atomic.previous = atomic.width == 4 ? utils::take<std::uint32_t>(old) : utils::take<std::uint64_t>(old);
}

// The first attempt guesses that the word is zero, and so also serves to read it.
void RmaEndpoint::add_by_compare_exchange(RkeyCache& block, std::size_t offset, const tenon_atomic& add,
                                          RmaContext context) {
    std::uint64_t seen = 0;
    tenon_atomic swap{TENON_ATOMIC_COMPARE_EXCHANGE, add.width, 0, 0, &seen};
    do {
        swap.expected = seen;
        swap.operand = add.width == 4 ? sum_of_bits<float, std::uint32_t>(seen, add.operand)
                                      : sum_of_bits<double, std::uint64_t>(seen, add.operand);
        atomic(block, offset, swap, context);
    } while (seen != swap.expected);
    if (add.previous != nullptr) *add.previous = seen;
}

void RmaEndpoint::start_atomic(RkeyCache& block, std::size_t offset, const tenon_atomic& atomic,
                               std::span<std::byte> fetched, RmaContext context) {
    if (avoids_messages_) {
        std::uint64_t previous = 0;
        this->atomic(block, offset, {atomic.operation, atomic.width, atomic.operand, atomic.expected, &previous},
                     context);
        return store_word(fetched, previous);
    }
    const Block range = order_after_native(block, offset, atomic.width, true);
    am_origin_.fetch_atomic(range.offset, atomic, fetched, {.context = context, .waits = false});
}

RmaEndpoint::Flush::Flush(RmaEndpoint& endpoint, RmaContext context)
    : endpoint_(&endpoint),
      context_(context),
      native_up_to_(endpoint.native_.is_empty() ? 0 : endpoint.native_.newest()),
      ticket_(endpoint.am_origin_.start_flush(context)) {}

// A native operation may end as active messages, so those are flushed again after the last one.
bool RmaEndpoint::Flush::test() {
    if (native_up_to_ != 0) {
        if (!endpoint_->native_.test(native_up_to_, [this](const Operation& one) { return one.is_in(context_); }))
            return false;
        native_up_to_ = 0;
        ticket_ = endpoint_->am_origin_.start_flush(context_);
    }
    return endpoint_->am_origin_.is_confirmed(ticket_);
}

// Only native writes need a flush. Active messages arrive in order, and a later native operation waits for them.
void RmaEndpoint::fence(RmaContext context) {
    native_.await([&](const Operation& one) { return one.writes && one.is_in(context); });
    am_origin_.fence(context);
}

Block RmaEndpoint::order_after_native(const RkeyCache& block, std::size_t offset, std::size_t size, bool writes) {
    const Block range{block.block().offset + offset, size};
    if (size != 0) native_.await([&](const Operation& one) { return one.precedes(range, writes); });
    return range;
}

}  // namespace tenon::base
