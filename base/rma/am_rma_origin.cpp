#include "base/rma/am_rma_origin.hpp"

#include "utils/at_scope_exit.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <mutex>

namespace tenon::base {
namespace {

RmaHeader header_of(RmaHeader::Type type, std::size_t offset, const tenon_atomic& atomic) {
    return {type, static_cast<std::uint16_t>(atomic.operation), atomic.width, offset};
}

RmaHeader header_of(RmaHeader::Type type, std::size_t offset, std::size_t size) {
    return {type, 0, static_cast<std::uint32_t>(size), offset};
}

/// All of a request of the type `signal` but the put's data.
struct SignalHeaders {
    RmaHeader signal;
    std::uint64_t operand;
    RmaHeader put;
};

// The window shrinks as the job grows, so that the windows of all origins come to about 16 MiB at a target.
std::size_t reply_window(int ranks) {
    constexpr std::size_t kib = 1024;
    return std::clamp(16 * kib * kib / static_cast<std::size_t>(ranks), 4 * kib, 256 * kib);
}

Block hull_of(const Block& one, const Block& other) {
    if (one.size == 0 || other.size == 0) return one.size == 0 ? other : one;
    const std::size_t offset = std::min(one.offset, other.offset);
    return {offset, std::max(one.end(), other.end()) - offset};
}

}  // namespace

AmRmaOrigin::AmRmaOrigin(Endpoint& peer, AmDispatcher& am_dispatcher, Engine& engine, std::size_t batch_size,
                         ActiveList<int>& active)
    : rank_(peer.rank),
      am_dispatcher_(am_dispatcher),
      engine_(engine),
      active_(active),
      largest_packet_(std::min<std::size_t>(peer.transport.traits().largest_message, UINT32_MAX)),
      window_(reply_window(am_dispatcher.endpoints().size())),
      largest_get_(std::min(largest_packet_, window_ / 4)),
      batch_(am_dispatcher, rank_, {PacketKind::rma_requests, 0, 0}, std::min(batch_size, largest_packet_)) {}

void AmRmaOrigin::put(std::size_t offset, utils::Bytes source, const PutSignal* signal, RmaContext context) {
    const std::size_t with_signal = signal == nullptr ? 0 : largest_packet_ - sizeof(SignalHeaders);
    while (source.size() > with_signal) {
        const std::size_t size = put_fragment(offset, source, context, Departure::by_policy);
        source = source.subspan(size);
        offset += size;
        await_transport();
    }
    if (signal == nullptr) return;
    const SignalHeaders headers{header_of(RmaHeader::Type::signal, signal->offset, signal->atomic),
                                signal->atomic.operand, header_of(RmaHeader::Type::put, offset, source.size())};
    const Block range = hull_of({offset, source.size()}, {signal->offset, signal->atomic.width});
    write(utils::bytes_of(headers), source, {range, true, context}, Departure::by_policy);
    await_transport();
}

// With a size that is a constant, the record is built by a few stores.
[[gnu::flatten]] void AmRmaOrigin::put_word(std::size_t offset, std::uint64_t word, RmaContext context) {
    put_fragment(offset, utils::bytes_of(word), context, Departure::by_policy);
    await_transport();
}

[[gnu::flatten]] void AmRmaOrigin::atomic(std::size_t offset, const tenon_atomic& atomic, RmaContext context) {
    write(utils::bytes_of(header_of(RmaHeader::Type::atomic, offset, atomic)), utils::bytes_of(atomic.operand),
          {{offset, atomic.width}, true, context}, Departure::by_policy);
    await_transport();
}

void AmRmaOrigin::get(std::size_t offset, std::span<std::byte> target, RmaMode mode) {
    Ticket ticket = 0;
    try {
        for (std::size_t done = 0; done < target.size(); done += largest_get_) {
            await_room();
            const Block range{offset + done, std::min(target.size() - done, largest_get_)};
            ticket = request(header_of(RmaHeader::Type::get, range.offset, range.size), {},
                             {range, false, mode.context}, {.target = target.subspan(done, range.size)}, mode.waits);
        }
        if (mode.waits) await(ticket);
    } catch (...) {
        abandon(ticket, target);
        throw;
    }
}

void AmRmaOrigin::fetch_atomic(std::size_t offset, const tenon_atomic& atomic, std::span<std::byte> fetched,
                               RmaMode mode) {
    await_room();
    const Ticket ticket = request(header_of(RmaHeader::Type::fetch_atomic, offset, atomic),
                                  utils::bytes_of(std::array{atomic.operand, atomic.expected}),
                                  {{offset, atomic.width}, true, mode.context}, {.target = fetched}, mode.waits);
    if (!mode.waits) return;
    const utils::AtScopeExit abandoned([&] { abandon(ticket); });
    await(ticket);
}

std::string AmRmaOrigin::key_of(const Block& block) {
    std::string key;
    const Ticket ticket = request({.type = RmaHeader::Type::key, .offset = block.offset},
                                  utils::bytes_of(std::uint64_t{block.size}), {}, {.key = &key}, true);
    const utils::AtScopeExit abandoned([&] { abandon(ticket); });
    await(ticket);
    return key;
}

std::size_t AmRmaOrigin::try_put(std::size_t offset, utils::Bytes source, RmaContext context) {
    std::size_t done = 0;
    while (done < source.size() && !am_dispatcher_.has_queued_for(rank_))
        done += put_fragment(offset + done, source.subspan(done), context, Departure::now);
    return done;
}

std::size_t AmRmaOrigin::try_get(std::size_t offset, std::span<std::byte> target, RmaContext context) {
    std::size_t done = 0;
    while (done < target.size() && has_room()) {
        const Block range{offset + done, std::min(target.size() - done, largest_get_)};
        request(header_of(RmaHeader::Type::get, range.offset, range.size), {}, {range, false, context},
                {.target = target.subspan(done, range.size)}, true);
        done += range.size;
    }
    return done;
}

void AmRmaOrigin::send_signal(const PutSignal& signal, RmaContext context) {
    write(utils::bytes_of(header_of(RmaHeader::Type::atomic, signal.offset, signal.atomic)),
          utils::bytes_of(signal.atomic.operand), {{signal.offset, signal.atomic.width}, true, context},
          Departure::now);
}

AmRmaOrigin::Ticket AmRmaOrigin::start_flush(RmaContext context) {
    if (is_flushed()) return 0;
    std::unique_lock lock(batch_.lock());
    const Ticket ticket = last_of(context);
    lock.unlock();
    start_flush_up_to(ticket);
    return ticket;
}

void AmRmaOrigin::start_flush_up_to(Ticket ticket) {
    if (is_confirmed(ticket)) return;
    if (last_with_reply_.load(std::memory_order_acquire) >= ticket) return batch_.flush();
    request({RmaHeader::Type::flush}, {}, {}, {}, true);
}

void AmRmaOrigin::fence(RmaContext context) {
    std::unique_lock lock(batch_.lock());
    fenced_ = std::max(fenced_, last_of(context));
    lock.unlock();
    batch_.flush();
}

void AmRmaOrigin::flush_before(const Block& range, bool writes) {
    if (is_flushed()) return;
    std::unique_lock lock(batch_.lock());
    const bool conflicts = range.overlaps(written_) || (writes && range.overlaps(read_));
    const Ticket ticket = conflicts ? last_of(all_contexts) : fenced_;
    lock.unlock();
    start_flush_up_to(ticket);
    await(ticket);
}

void AmRmaOrigin::on_packet(utils::Bytes replies) {
    const std::scoped_lock lock(batch_.lock());
    if (is_halted_) return;
    while (!replies.empty()) {
        if (pending_replies_.empty())
            throw Error(fmt::format("rank {} sent an RMA reply that no request awaits", rank_));
        const PendingReply pending = pending_replies_.front();
        const utils::Bytes reply = take_reply(pending, replies);
        if (!pending.is_abandoned && pending.key != nullptr)
            pending.key->assign(reinterpret_cast<const char*>(reply.data()), reply.size());
        if (!pending.is_abandoned && !pending.target.empty()) utils::write_shared(pending.target.data(), reply);
        pending_replies_.pop_front();
        awaited_bytes_.store(awaited_bytes_.load(std::memory_order_relaxed) - pending.target.size() - sizeof pending,
                             std::memory_order_release);
        confirmed_.store(pending.ticket, std::memory_order_release);
        if (!is_flushed()) continue;
        written_ = read_ = {};
        active_.remove(rank_);
    }
    std::erase_if(last_of_other_contexts_, [this](const auto& entry) { return is_confirmed(entry.second); });
}

utils::Bytes AmRmaOrigin::take_reply(const PendingReply& pending, utils::Bytes& replies) const {
    const std::size_t size = pending.key != nullptr ? utils::take<RmaHeader::KeySize>(replies)
                                                    : std::max<std::size_t>(pending.target.size(), 1);
    if (size > replies.size())
        throw Error(fmt::format("rank {} sent {} bytes where {} were asked for", rank_, replies.size(), size));
    return std::exchange(replies, replies.subspan(size)).first(size);
}

void AmRmaOrigin::halt() noexcept {
    const std::scoped_lock lock(batch_.lock());
    is_halted_ = true;
}

AmRmaOrigin::Ticket AmRmaOrigin::issue(const Access& access) {
    if (is_flushed()) active_.add(rank_);
    const Ticket ticket = issued_.load(std::memory_order_relaxed) + 1;
    issued_.store(ticket, std::memory_order_relaxed);
    Block& hull = access.writes ? written_ : read_;
    hull = hull_of(hull, access.range);
    if (access.context == detail::default_context) {
        last_of_default_context_ = ticket;
    } else if (access.context != all_contexts) {
        last_of_other_contexts_[access.context] = ticket;
    }
    return ticket;
}

AmRmaOrigin::Ticket AmRmaOrigin::last_of(RmaContext context) const {
    if (context == all_contexts) return issued_.load(std::memory_order_relaxed);
    if (context == detail::default_context) return last_of_default_context_;
    const auto found = last_of_other_contexts_.find(context);
    return found == last_of_other_contexts_.end() ? 0 : found->second;
}

void AmRmaOrigin::write(utils::Bytes header, utils::Bytes operands, const Access& access, Departure departure) {
    batch_.add(header, operands, departure, [&] { issue(access); });
}

std::size_t AmRmaOrigin::put_fragment(std::size_t offset, utils::Bytes source, RmaContext context,
                                      Departure departure) {
    const std::size_t size = std::min(source.size(), largest_packet_ - sizeof(RmaHeader));
    write(utils::bytes_of(header_of(RmaHeader::Type::put, offset, size)), source.first(size),
          {{offset, size}, true, context}, departure);
    return size;
}

// A request whose caller does not wait leaves at once if it is alone. If earlier replies are awaited, it is aggregated.
AmRmaOrigin::Ticket AmRmaOrigin::request(const RmaHeader& header, utils::Bytes operands, const Access& access,
                                         PendingReply pending, bool is_urgent) {
    const bool stays = !is_urgent && awaited_bytes_.load(std::memory_order_relaxed) != 0;
    try {
        batch_.add(utils::bytes_of(header), operands, stays ? Departure::later : Departure::now, [&] {
            pending.ticket = issue(access);
            pending_replies_.push_back(pending);
            awaited_bytes_.store(
                awaited_bytes_.load(std::memory_order_relaxed) + pending.target.size() + sizeof pending,
                std::memory_order_release);
            last_with_reply_.store(pending.ticket, std::memory_order_release);
        });
    } catch (...) {
        abandon(pending.ticket);
        throw;
    }
    return pending.ticket;
}

void AmRmaOrigin::await_room() {
    if (has_room()) [[likely]]
        return;
    batch_.flush();
    engine_.wait({Activity::transfer}, [this] { return has_room(); });
}

void AmRmaOrigin::await_transport() {
    if (am_dispatcher_.has_queued()) [[unlikely]]
        await_queue();
}

[[gnu::noinline]] void AmRmaOrigin::await_queue() {
    engine_.wait({Activity::transfer}, [this] { return !am_dispatcher_.has_queued_for(rank_); });
}

void AmRmaOrigin::await(Ticket ticket) {
    engine_.wait({Activity::transfer}, [&] { return is_confirmed(ticket); });
}

// If a wait throws, its reply may still arrive, and must not be written to the caller's memory. `target` covers the
// earlier fragments of a get.
void AmRmaOrigin::abandon(Ticket ticket, std::span<const std::byte> target) {
    if (is_confirmed(ticket)) return;
    const std::scoped_lock lock(batch_.lock());
    for (PendingReply& pending : pending_replies_) {
        const std::byte* const at = pending.target.data();
        if (pending.ticket == ticket ||
            (!std::less()(at, target.data()) && std::less()(at, target.data() + target.size())))
            pending.is_abandoned = true;
    }
}

}  // namespace tenon::base
