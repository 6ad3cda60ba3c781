#include "base/rma/am_rma_origin.hpp"

#include "utils/at_scope_exit.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <mutex>

namespace tenon::base {
namespace {

// Writes further apart than this gain nothing from sharing a packet.
constexpr std::chrono::microseconds longest_gap_between_writes{50};

RmaHeader order_of(RmaHeader::Type type, std::size_t offset, const tenon_atomic& atomic) {
    return {type, static_cast<std::uint16_t>(atomic.operation), atomic.width, offset};
}

}  // namespace

AmRmaOrigin::AmRmaOrigin(Endpoint& peer, AmDispatcher& am_dispatcher, Engine& engine, std::size_t batch_size)
    : rank_(peer.rank),
      am_dispatcher_(am_dispatcher),
      engine_(engine),
      largest_packet_(std::min<std::size_t>(peer.transport.traits().largest_message, UINT32_MAX)),
      batch_size_(std::min(batch_size, largest_packet_)) {}

void AmRmaOrigin::put(std::size_t offset, utils::Bytes source) {
    while (!source.empty()) {
        const std::size_t size = std::min(source.size(), largest_packet_ - sizeof(RmaHeader));
        write({RmaHeader::Type::put, 0, static_cast<std::uint32_t>(size), offset}, source.first(size));
        source = source.subspan(size);
        offset += size;
    }
}

void AmRmaOrigin::update(std::size_t offset, const tenon_atomic& atomic) {
    write(order_of(RmaHeader::Type::update, offset, atomic), utils::bytes_of(atomic.operand));
}

void AmRmaOrigin::get(std::size_t offset, std::span<std::byte> target) {
    std::array<Ticket, 4> in_flight{};
    const utils::AtScopeExit forgotten([&] { forget(in_flight); });
    for (std::size_t piece = 0; !target.empty(); ++piece) {
        Ticket& ticket = in_flight.at(piece % in_flight.size());
        await(ticket);
        const std::size_t size = std::min(target.size(), largest_packet_);
        ticket = ask({RmaHeader::Type::get, 0, static_cast<std::uint32_t>(size), offset}, {},
                     {.target = target.first(size)});
        target = target.subspan(size);
        offset += size;
    }
    await(std::ranges::max(in_flight));
}

void AmRmaOrigin::fetch(std::size_t offset, const tenon_atomic& atomic) {
    const Ticket ticket = ask(order_of(RmaHeader::Type::fetch, offset, atomic),
                              utils::bytes_of(std::array{atomic.operand, atomic.expected}),
                              {.target = std::as_writable_bytes(std::span(atomic.previous, 1))});
    const utils::AtScopeExit forgotten([&] { forget({&ticket, 1}); });
    await(ticket);
}

std::string AmRmaOrigin::key_of(const Block& block) {
    std::string key;
    const Ticket ticket = ask({.type = RmaHeader::Type::key, .offset = block.offset},
                              utils::bytes_of(std::uint64_t{block.size}), {.text = &key});
    const utils::AtScopeExit forgotten([&] { forget({&ticket, 1}); });
    await(ticket);
    return key;
}

void AmRmaOrigin::flush() { await(start_flush()); }

AmRmaOrigin::Ticket AmRmaOrigin::start_flush() { return is_settled() ? 0 : ask({RmaHeader::Type::flush}, {}, {}); }

void AmRmaOrigin::flush_batch() {
    if (!is_open_.load(std::memory_order_relaxed)) return;
    const std::scoped_lock lock(lock_);
    send_batch();
}

void AmRmaOrigin::on_packet(utils::Bytes reply) {
    const std::scoped_lock lock(lock_);
    if (questions_.empty()) throw Error(fmt::format("rank {} sent a receipt for nothing", rank_));
    const PendingReply& question = questions_.front();
    if (!question.is_forgotten) {
        if (question.text != nullptr) {
            question.text->assign(reinterpret_cast<const char*>(reply.data()), reply.size());
        } else if (reply.size() == question.target.size()) {
            utils::copy_bytes(question.target.data(), reply);
        } else {
            throw Error(fmt::format("rank {} sent {} bytes where {} were asked for", rank_, reply.size(),
                                    question.target.size()));
        }
    }
    confirmed_.store(question.written, std::memory_order_release);
    questions_.pop_front();
    answered_.fetch_add(1, std::memory_order_release);
}

void AmRmaOrigin::write(const RmaHeader& order, utils::Bytes operands) {
    std::unique_lock lock(lock_);
    const bool gathers = operands.size() <= batch_size_ / 4 && (filled_ != 0 || is_stream());
    append(order, operands);
    written_.store(written_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    if (!gathers) {
        send_batch();
    } else if (!is_open_.load(std::memory_order_relaxed)) {
        is_open_.store(true, std::memory_order_relaxed);
        engine_.request_tick();
    }
    lock.unlock();
    this_thread.has_gathered_writes |= gathers;
    if (am_dispatcher_.has_queued()) [[unlikely]]
        engine_.wait({Activity::transfer}, [this] { return !am_dispatcher_.has_queued_for(rank_); });
}

AmRmaOrigin::Ticket AmRmaOrigin::ask(const RmaHeader& order, utils::Bytes operands, PendingReply question) {
    const std::scoped_lock lock(lock_);
    question.written = written_.load(std::memory_order_relaxed);
    append(order, operands);
    questions_.push_back(question);
    try {
        send_batch();
    } catch (...) {
        questions_.back().is_forgotten = true;
        throw;
    }
    return answered_.load(std::memory_order_relaxed) + questions_.size();
}

void AmRmaOrigin::await(Ticket ticket) {
    engine_.wait({Activity::transfer}, [&] { return has_answered(ticket); });
}

// After a wait that has failed, no receipt may be written to the caller's memory.
void AmRmaOrigin::forget(std::span<const Ticket> tickets) {
    for (const Ticket ticket : tickets) {
        if (has_answered(ticket)) continue;
        const std::scoped_lock lock(lock_);
        if (!has_answered(ticket)) questions_[ticket - answered_ - 1].is_forgotten = true;
    }
}

// As with a mailbox: a write that follows a poll is alone. Of those with no poll between them, the second is timed, and
// the third opens a batch if it is close behind.
bool AmRmaOrigin::is_stream() {
    if (std::exchange(polls_at_last_write_, this_thread.polls) != this_thread.polls) return false;
    const auto now = std::chrono::steady_clock::now();
    return now - std::exchange(last_write_, now) < longest_gap_between_writes;
}

void AmRmaOrigin::append(const RmaHeader& order, utils::Bytes operands) {
    const std::size_t size = sizeof order + operands.size();
    if (filled_ + size > batch_size_) [[unlikely]]
        send_batch();
    if (filled_ + size > batch_.size()) [[unlikely]]
        batch_.resize(std::max(filled_ + size, std::min(2 * batch_.size(), batch_size_)));
    std::memcpy(&batch_[filled_], &order, sizeof order);
    utils::copy_bytes(batch_.data() + filled_ + sizeof order, operands);
    filled_ += size;
}

void AmRmaOrigin::send_batch() {
    if (filled_ != 0) am_dispatcher_.send(rank_, {PacketKind::rma_requests, 0, 0}, {batch_.data(), filled_});
    filled_ = 0;
    is_open_.store(false, std::memory_order_relaxed);
}

}  // namespace tenon::base
