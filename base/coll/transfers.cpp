#include "base/coll/transfers.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <cstdint>
#include <cstring>
#include <mutex>
#include <span>
#include <utility>

namespace tenon::base {
namespace {

// A message is matched by its call and its source.
Envelope envelope_of(const Transfers::Header& header, int source) {
    return {(std::uint64_t{header.generation} << 48) + header.number, source, 0};
}

}  // namespace

Transfers::Transfers(const Deps& deps, TeamChannel& channel, MismatchDetector& mismatch_detector)
    : deps_(deps), channel_(channel), mismatch_detector_(mismatch_detector) {}

[[gnu::flatten]] tenon_ticket Transfers::send(int rank, utils::Bytes data) {
    const std::size_t eager_size = peer_of(rank).eager_size(deps_.eager_size, sizeof(Header));
    if (data.size() > eager_size) return offer(rank, data, eager_size);
    const Header header = own_header(false);
    const std::size_t size = sizeof header + data.size();
    if (size > packet_.size()) [[unlikely]]
        packet_.resize(size);
    std::memcpy(packet_.data(), &header, sizeof header);
    utils::copy_bytes(packet_.data() + sizeof header, data);
    note_packet(rank, channel_.send(rank, PacketKind::transfer, std::span(packet_).first(size)));
    return complete_at_once;
}

// The RTS and the head need no `note_packet`, since the send completes only after the transport has taken them.
[[gnu::noinline]] tenon_ticket Transfers::offer(int rank, utils::Bytes data, std::size_t eager_size) {
    Endpoint& peer = peer_of(rank);
    const std::scoped_lock lock(peer.send_lock);
    if (deps_.rendezvous.pushes_to(peer)) {
        const std::shared_ptr<RndvSend> send =
            deps_.rendezvous.push(peer, {PacketKind::transfer, 0, channel_.id()}, utils::bytes_of(own_header(true)),
                                  data, {.largest_head = deps_.eager_size.value_or(SIZE_MAX), .has_own_credit = false});
        if (send->is_complete()) return complete_at_once;
        return in_rendezvous_.emplace_back(add({.rank = rank, .data = {}, .send = send}));
    }
    const std::shared_ptr<RndvSend> send = deps_.rendezvous.offer(peer, utils::bytes_of(own_header(true)), data,
                                                                  {.head = Rendezvous::usual_head(peer, eager_size)});
    const tenon_ticket ticket = in_rendezvous_.emplace_back(add({.rank = rank, .data = {}, .send = send}));
    channel_.send_locked(peer, PacketKind::transfer, send->packet());
    deps_.rendezvous.send_head(*send);
    return ticket;
}

tenon_ticket Transfers::receive(int rank, std::span<std::byte> data) {
    const tenon_ticket ticket = add({rank, data});
    const Envelope envelope = envelope_of(own_header(false), rank);
    if (const auto found = matcher_.take_message(envelope)) {
        deliver(ticket, found->message.header, found->message.body);
    } else {
        matcher_.post(envelope, ticket);
    }
    return ticket;
}

// A message for a call that has already ended here shows a mismatch. One from an earlier generation is dropped.
void Transfers::on_packet(const Packet& packet) {
    utils::Bytes body = packet.payload;
    const auto header = utils::take<Header>(body);
    if (header.is_rts != 0) Rts::in(body);
    const auto lead = static_cast<std::int32_t>(header.generation - own_header(false).generation);
    const Envelope envelope = envelope_of(header, packet.source);
    if (lead < 0 || (lead == 0 && header.number <= ended_)) {
        drop(packet.source, header, body);
        if (lead == 0) mismatch_detector_.report_mismatch(packet.source, header.number);
    } else if (lead == 0 && is_abandoned_) {
        drop(packet.source, header, body);
    } else if (const tenon_ticket ticket = matcher_.take_receive(envelope)) {
        deliver(ticket, header, body);
    } else {
        matcher_.keep(envelope, {header, {body.begin(), body.end()}});
    }
}

bool Transfers::has_sent_all() {
    while (!queued_.empty() && channel_.has_sent(queued_.back().first, queued_.back().second)) queued_.pop_back();
    return queued_.empty();
}

// Peers may go on reading the send buffers until all have quiesced, so those stay registered until `start_over`.
bool Transfers::abandon() {
    matcher_.clear_posted();
    in_rendezvous_.clear();
    queued_.clear();
    is_abandoned_ = true;
    matcher_.erase_messages_if([this](const Envelope& envelope, const Unexpected& message) {
        if (message.header.generation != own_header(false).generation) return false;
        drop(envelope.rank, message.header, message.body);
        return true;
    });
    bool has_ended = true;
    for (Transfer& transfer : transfers_) {
        transfer.is_complete = true;
        if (transfer.send) {
            const std::scoped_lock lock(peer_of(transfer.rank).send_lock);
            deps_.rendezvous.cancel(*transfer.send);
        }
        if (transfer.receive) {
            deps_.rendezvous.abandon(transfer.receive, false);
            has_ended &= transfer.receive->is_complete();
        }
    }
    return has_ended;
}

void Transfers::start_over() {
    first_ticket_ += transfers_.size();
    transfers_.clear();
    ended_ = 0;
    mismatch_ = nullptr;
    is_abandoned_ = false;
}

Transfers::Header Transfers::own_header(bool is_rts) const {
    const CallId& call_id = mismatch_detector_.call_id();
    return {static_cast<std::uint32_t>(call_id.generation), is_rts ? 1U : 0U, call_id.number, call_id.signature};
}

tenon_ticket Transfers::add(Transfer transfer) {
    transfers_.push_back(std::move(transfer));
    return first_ticket_ + transfers_.size() - 1;
}

void Transfers::complete(Transfer& transfer) {
    transfer.is_complete = true;
    for (; !transfers_.empty() && transfers_.front().is_complete; ++first_ticket_) transfers_.pop_front();
}

// Handles a message that has been matched with a receive. If the two do not fit, the receive stays incomplete.
void Transfers::deliver(tenon_ticket ticket, const Header& header, utils::Bytes body) {
    Transfer& transfer = *find(ticket);
    const std::size_t size = header.is_rts != 0 ? Rts::in(body).size : body.size();
    if (header.signature != mismatch_detector_.call_id().signature) {
        drop(transfer.rank, header, body);
        mismatch_detector_.report_mismatch(transfer.rank, header.number);
    } else if (size != transfer.data.size()) {
        drop(transfer.rank, header, body);
        const std::string what = fmt::format("rank {} sends {} bytes to rank {}, which expects {}", transfer.rank, size,
                                             channel_.group().rank(), transfer.data.size());
        const std::string blame =
            mismatch_detector_.may_counts_differ(header.number)
                ? ""
                : mismatch_detector_.blame(
                      header.number,
                      "has transfers that do not match, though the ranks have made the same call: " + what,
                      "team.h, transfers: a send and its receive have the same size");
        mismatch_ = blame.empty() ? std::make_exception_ptr(UsageError(what)) : std::make_exception_ptr(Error(blame));
    } else if (header.is_rts != 0) {
        transfer.receive = deps_.rendezvous.accept(channel_.group().in_world(transfer.rank), body, transfer.data);
        in_rendezvous_.push_back(ticket);
        deps_.rendezvous.advance(transfer.receive);
    } else {
        utils::copy_bytes(transfer.data.data(), body);
        complete(transfer);
    }
}

// The sender of a rendezvous is not released, so that its call fails too.
void Transfers::drop(int source, const Header& header, utils::Bytes body) {
    if (header.is_rts != 0) deps_.rendezvous.discard(channel_.group().in_world(source), body, false);
}

void Transfers::test_rendezvous() {
    if (mismatch_) std::rethrow_exception(mismatch_);
    std::erase_if(in_rendezvous_, [this](tenon_ticket ticket) {
        Transfer& transfer = *find(ticket);
        const bool is_complete = transfer.send ? transfer.send->is_complete() : transfer.receive->is_complete();
        if (transfer.receive && transfer.receive->error()) std::rethrow_exception(transfer.receive->error());
        if (is_complete) complete(transfer);
        return is_complete;
    });
}

// At the end of a call, an unexpected message that still belongs to that call shows a mismatch.
void Transfers::clear_up() {
    if (!is_idle()) {
        throw Error(mismatch_detector_.blame(ended_, "has ended a call before its transfers",
                                             "team.h, transfers: all must be complete before the call is"));
    }
    while (const auto stray = matcher_.take_message(envelope_of(own_header(false), any_rank))) {
        drop(stray->envelope.rank, stray->message.header, stray->message.body);
        mismatch_detector_.report_mismatch(stray->envelope.rank, ended_);
    }
}

}  // namespace tenon::base
