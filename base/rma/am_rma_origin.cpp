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

}  // namespace

AmRmaOrigin::AmRmaOrigin(Endpoint& peer, AmDispatcher& am_dispatcher, Engine& engine, std::size_t batch_size)
    : rank_(peer.rank),
      am_dispatcher_(am_dispatcher),
      engine_(engine),
      largest_packet_(std::min<std::size_t>(peer.transport.traits().largest_message, UINT32_MAX)),
      batch_(am_dispatcher, rank_, {PacketKind::rma_requests, 0, 0}, std::min(batch_size, largest_packet_)) {}

void AmRmaOrigin::put(std::size_t offset, utils::Bytes source) {
    while (!source.empty()) {
        const std::size_t size = std::min(source.size(), largest_packet_ - sizeof(RmaHeader));
        write({RmaHeader::Type::put, 0, static_cast<std::uint32_t>(size), offset}, source.first(size));
        source = source.subspan(size);
        offset += size;
    }
}

void AmRmaOrigin::atomic(std::size_t offset, const tenon_atomic& atomic) {
    write(header_of(RmaHeader::Type::atomic, offset, atomic), utils::bytes_of(atomic.operand));
}

void AmRmaOrigin::get(std::size_t offset, std::span<std::byte> target) {
    std::array<Ticket, 4> in_flight{};
    const utils::AtScopeExit abandoned([&] { abandon(in_flight); });
    for (std::size_t fragment = 0; !target.empty(); ++fragment) {
        Ticket& ticket = in_flight.at(fragment % in_flight.size());
        await(ticket);
        const std::size_t size = std::min(target.size(), largest_packet_);
        ticket = request({RmaHeader::Type::get, 0, static_cast<std::uint32_t>(size), offset}, {},
                         {.target = target.first(size)});
        target = target.subspan(size);
        offset += size;
    }
    await(std::ranges::max(in_flight));
}

void AmRmaOrigin::fetch_atomic(std::size_t offset, const tenon_atomic& atomic) {
    const Ticket ticket = request(header_of(RmaHeader::Type::fetch_atomic, offset, atomic),
                                  utils::bytes_of(std::array{atomic.operand, atomic.expected}),
                                  {.target = std::as_writable_bytes(std::span(atomic.previous, 1))});
    const utils::AtScopeExit abandoned([&] { abandon({&ticket, 1}); });
    await(ticket);
}

std::string AmRmaOrigin::key_of(const Block& block) {
    std::string key;
    const Ticket ticket = request({.type = RmaHeader::Type::key, .offset = block.offset},
                                  utils::bytes_of(std::uint64_t{block.size}), {.text = &key});
    const utils::AtScopeExit abandoned([&] { abandon({&ticket, 1}); });
    await(ticket);
    return key;
}

void AmRmaOrigin::flush() { await(start_flush()); }

AmRmaOrigin::Ticket AmRmaOrigin::start_flush() { return is_flushed() ? 0 : request({RmaHeader::Type::flush}, {}, {}); }

void AmRmaOrigin::on_packet(utils::Bytes reply) {
    const std::scoped_lock lock(batch_.lock());
    if (pending_replies_.empty()) throw Error(fmt::format("rank {} sent an RMA reply that no request awaits", rank_));
    const PendingReply& pending = pending_replies_.front();
    if (!pending.is_abandoned) {
        if (pending.text != nullptr) {
            pending.text->assign(reinterpret_cast<const char*>(reply.data()), reply.size());
        } else if (reply.size() == pending.target.size()) {
            utils::copy_bytes(pending.target.data(), reply);
        } else {
            throw Error(fmt::format("rank {} sent {} bytes where {} were asked for", rank_, reply.size(),
                                    pending.target.size()));
        }
    }
    confirmed_.store(pending.written, std::memory_order_release);
    pending_replies_.pop_front();
    replies_.fetch_add(1, std::memory_order_release);
}

void AmRmaOrigin::write(const RmaHeader& header, utils::Bytes operands) {
    batch_.add(utils::bytes_of(header), operands, SharedBatch::Departure::by_policy,
               [this] { written_.store(written_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); });
    if (am_dispatcher_.has_queued()) [[unlikely]]
        engine_.wait({Activity::transfer}, [this] { return !am_dispatcher_.has_queued_for(rank_); });
}

AmRmaOrigin::Ticket AmRmaOrigin::request(const RmaHeader& header, utils::Bytes operands, PendingReply pending) {
    Ticket ticket = 0;
    try {
        batch_.add(utils::bytes_of(header), operands, SharedBatch::Departure::now, [&] {
            pending.written = written_.load(std::memory_order_relaxed);
            pending_replies_.push_back(pending);
            ticket = replies_.load(std::memory_order_relaxed) + pending_replies_.size();
        });
    } catch (...) {
        abandon({&ticket, 1});
        throw;
    }
    return ticket;
}

void AmRmaOrigin::await(Ticket ticket) {
    engine_.wait({Activity::transfer}, [&] { return has_reply(ticket); });
}

// If a wait throws, its reply may still arrive, and must not be written to the caller's memory.
void AmRmaOrigin::abandon(std::span<const Ticket> tickets) {
    for (const Ticket ticket : tickets) {
        if (has_reply(ticket)) continue;
        const std::scoped_lock lock(batch_.lock());
        if (!has_reply(ticket)) pending_replies_[ticket - replies_ - 1].is_abandoned = true;
    }
}

}  // namespace tenon::base
