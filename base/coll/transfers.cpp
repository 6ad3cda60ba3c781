#include "base/coll/transfers.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

namespace tenon::base {
namespace {

constexpr int pieces_in_flight = 3;
constexpr std::size_t usual_eager_size = 8192;
constexpr std::size_t largest_head = 65536;

}  // namespace

Transfers::Transfers(const Deps& deps, TeamChannel& channel, MismatchDetector& mismatch_detector)
    : deps_(deps), channel_(channel), mismatch_detector_(mismatch_detector) {}

std::size_t Transfers::largest_piece(const Endpoint& peer) {
    return peer.transport.traits().largest_message - sizeof(Header) - sizeof(Detail);
}

[[gnu::flatten]] tenon_ticket Transfers::send(int rank, utils::Bytes data) {
    const Endpoint& peer = peer_of(rank);
    const std::size_t eager_size = std::min(
        largest_piece(peer), deps_.eager_size.value_or(std::max(usual_eager_size, peer.transport.traits().eager_size)));
    if (data.size() > eager_size) return make_offer(rank, data, eager_size);
    post(rank, Type::data, data);
    return complete_at_once;
}

// Begins a rendezvous: sends the offer (RTS), and on a network the head.
[[gnu::noinline]] tenon_ticket Transfers::make_offer(int rank, utils::Bytes data, std::size_t eager_size) {
    const tenon_ticket ticket = add(rank, {const_cast<std::byte*>(data.data()), data.size()});
    Transfer& transfer = transfers_.back();
    Endpoint& peer = peer_of(rank);
    const auto offset_from = [&](const void* start) {
        return reinterpret_cast<std::uintptr_t>(data.data()) - reinterpret_cast<std::uintptr_t>(start);
    };
    Detail offer{.send = ticket, .offset = offset_from(deps_.heap.data()), .size = data.size()};
    offer.is_in_heap = offer.offset < deps_.heap.size() && deps_.memory.whole_heap(peer.rank) != nullptr ? 1 : 0;
    if (peer.transport.declares(TENON_TRANSPORT_CROSSES_NODES))
        offer.head = static_cast<std::uint32_t>(std::min(eager_size, largest_head));
    utils::Bytes key;
    if (offer.is_in_heap == 0) transfer.exposed = peer.transport.register_cached(data);
    if (transfer.exposed && transfer.exposed->key_size <= largest_piece(peer)) {
        offer.offset = offset_from(transfer.exposed->address);
        key = {static_cast<const std::byte*>(transfer.exposed->key), transfer.exposed->key_size};
    }
    post(rank, Type::offer, utils::bytes_of(offer), key);
    if (offer.head != 0) post(rank, Type::head, data.first(offer.head));
    return ticket;
}

tenon_ticket Transfers::receive(int rank, std::span<std::byte> data) {
    const tenon_ticket ticket = add(rank, data);
    await_letter(ticket, false);
    return ticket;
}

void Transfers::test_fetches() {
    if (!mismatch_.empty()) throw UsageError(mismatch_);
    std::erase_if(fetching_, [this](tenon_ticket one) { return test_fetch(*find(one)); });
}

void Transfers::on_packet(const Packet& packet) {
    utils::Bytes body = packet.payload;
    const auto header = utils::take<Header>(body);
    if (header.type <= Type::offer) {
        sort(packet.source, header, body);
    } else {
        const auto detail = utils::take<Detail>(body);
        serve(header.type, detail, body);
    }
}

bool Transfers::has_sent_all() {
    while (!queued_.empty() && channel_.has_sent(queued_.back().first, queued_.back().second)) queued_.pop_back();
    return queued_.empty();
}

bool Transfers::abandon() {
    const auto is_in_transport = [](const Transfer& one) { return one.fetch && one.fetch->is_in_transport(); };
    unmet_.clear();
    fetching_.clear();
    queued_.clear();
    throttle_.forget_gets();
    if (std::ranges::any_of(transfers_, is_in_transport)) return false;
    // Peers may go on reading the send buffers until all have quiesced, so those stay registered until `start_over`.
    for (Transfer& transfer : transfers_) transfer.is_complete = true;
    return true;
}

void Transfers::start_over() {
    first_ticket_ += transfers_.size();
    transfers_.clear();
    ended_ = 0;
    mismatch_.clear();
    std::erase_if(letters_, [this](const auto& letter) {
        return letter.second.header.generation != static_cast<std::uint32_t>(mismatch_detector_.call_id().generation);
    });
}

bool Transfers::is_current(const Header& header) const {
    const CallId& call_id = mismatch_detector_.call_id();
    return header.generation == static_cast<std::uint32_t>(call_id.generation) && header.number == call_id.number;
}

tenon_ticket Transfers::add(int rank, std::span<std::byte> data) {
    transfers_.push_back({rank, data});
    return first_ticket_ + transfers_.size() - 1;
}

void Transfers::end_part(Transfer& transfer) {
    if (--transfer.parts_left > 0) return;
    transfer.is_complete = true;
    transfer.exposed.reset();
    transfer.fetch.reset();
    for (; !transfers_.empty() && transfers_.front().is_complete; ++first_ticket_) transfers_.pop_front();
}

void Transfers::post(int rank, Type type, utils::Bytes first, utils::Bytes second) {
    const CallId& call_id = mismatch_detector_.call_id();
    const Header header{static_cast<std::uint32_t>(call_id.generation), type, call_id.number, call_id.signature};
    const std::size_t size = sizeof header + first.size() + second.size();
    if (size > packet_.size()) [[unlikely]]
        packet_.resize(size);
    std::memcpy(packet_.data(), &header, sizeof header);
    utils::copy_bytes(packet_.data() + sizeof header, first);
    utils::copy_bytes(packet_.data() + sizeof header + first.size(), second);
    note_packet(rank, channel_.send(rank, PacketKind::transfer, std::span(packet_).first(size)));
}

// Matches a receive with the first unexpected message from its rank, or else posts it. A head follows its offer
// directly, so a receive that awaits its head goes in front of the other posted receives for that rank.
void Transfers::await_letter(tenon_ticket ticket, bool is_head) {
    const int rank = find(ticket)->rank;
    const auto letter = letters_.lower_bound(rank);
    if (letter != letters_.end() && letter->first == rank && is_current(letter->second.header)) {
        const Letter taken = std::move(letters_.extract(letter).mapped());
        meet(ticket, taken.header, taken.body);
        return;
    }
    const auto place = is_head ? unmet_.lower_bound(rank) : unmet_.upper_bound(rank);
    if (spare_.empty()) {
        unmet_.emplace_hint(place, rank, ticket);
    } else {
        spare_.key() = rank;
        spare_.mapped() = ticket;
        unmet_.insert(place, std::exchange(spare_, {}));
    }
}

// Matches incoming data, a head or an offer with a posted receive, or else keeps it as an unexpected message. One for a
// call that has already ended here shows a mismatch, and one from an earlier generation is dropped.
void Transfers::sort(int source, const Header& header, utils::Bytes body) {
    const auto lead = static_cast<std::int32_t>(header.generation -
                                                static_cast<std::uint32_t>(mismatch_detector_.call_id().generation));
    const auto receive = unmet_.lower_bound(source);
    if (lead < 0) return;
    if (lead == 0 && header.number <= ended_) {
        mismatch_detector_.report_mismatch(source, header.number);
    } else if (is_current(header) && receive != unmet_.end() && receive->first == source) {
        spare_ = unmet_.extract(receive);
        meet(spare_.mapped(), header, body);
    } else {
        letters_.emplace(source, Letter{header, {body.begin(), body.end()}});
    }
}

// Handles a message that has been matched with a receive. If the two do not fit, the receive stays incomplete.
void Transfers::meet(tenon_ticket ticket, const Header& header, utils::Bytes body) {
    Transfer& transfer = *find(ticket);
    if (header.signature != mismatch_detector_.call_id().signature)
        return mismatch_detector_.report_mismatch(transfer.rank, header.number);
    if (header.type == Type::head) {
        if (body.size() != transfer.offer.head) return;  // its offer was matched with a receive of the wrong size
    } else {
        transfer.offer = header.type == Type::offer ? utils::take<Detail>(body) : Detail{.size = body.size()};
        transfer.offer.receive = ticket;
    }
    if (transfer.offer.size != transfer.data.size() || transfer.offer.head > transfer.data.size()) {
        mismatch_ = fmt::format("rank {} sends {} bytes to rank {}, which expects {}", transfer.rank,
                                transfer.offer.size, channel_.group().rank(), transfer.data.size());
    } else if (header.type == Type::offer) {
        const bool has_head = transfer.offer.head != 0;
        transfer.parts_left += has_head ? 1 : 0;
        transfer.requested = transfer.offer.head;
        take_offer(transfer, body);
        if (has_head) await_letter(ticket, true);
    } else {
        utils::copy_bytes(transfer.data.data(), body);
        end_part(transfer);
    }
}

void Transfers::take_offer(Transfer& transfer, utils::Bytes key) {
    const Detail offer = transfer.offer;
    Endpoint& peer = peer_of(transfer.rank);
    if (offer.is_in_heap != 0 && (offer.offset > deps_.heap.size() || offer.size > deps_.heap.size() - offer.offset))
        throw Error(fmt::format("rank {} offered memory outside its heap", peer.rank));
    if (const std::byte* heap = offer.is_in_heap != 0 ? deps_.memory.mapped(peer.rank) : nullptr) {
        utils::copy_bytes(transfer.data.data(), {heap + offer.offset, offer.size});
        post(transfer.rank, Type::taken, utils::bytes_of(offer));
        return end_part(transfer);
    }
    auto attached = key.empty() ? nullptr : peer.transport.attach(peer.endpoint, key);
    const Fetch::Source source{transfer.rank, peer.transport,
                               offer.is_in_heap != 0 ? deps_.memory.whole_heap(peer.rank) : attached.get(),
                               offer.offset + offer.head};
    transfer.fetch = std::make_unique<Fetch>(source, std::move(attached), transfer.data.subspan(offer.head));
    if (!test_fetch(transfer)) fetching_.push_back(offer.receive);
}

// Returns false while the transport's gets are unfinished. If the transport declines them, asks the sender for pieces.
bool Transfers::test_fetch(Transfer& transfer) {
    const tenon_status status = transfer.fetch->test(deps_.engine, throttle_);
    if (status == TENON_PENDING) return false;
    if (status == TENON_OK) {
        post(transfer.rank, Type::taken, utils::bytes_of(transfer.offer));
        end_part(transfer);
    } else {
        for (int piece = 0; piece < pieces_in_flight; ++piece) request_piece(transfer);
    }
    return true;
}

void Transfers::request_piece(Transfer& transfer) {
    Detail request = transfer.offer;
    request.offset = transfer.requested;
    request.size = std::min(largest_piece(peer_of(transfer.rank)), transfer.data.size() - transfer.requested);
    transfer.requested += request.size;
    if (request.size != 0) post(transfer.rank, Type::request, utils::bytes_of(request));
}

// Handles taken, request and piece, which name their transfer by its ticket.
void Transfers::serve(Type type, const Detail& detail, utils::Bytes body) {
    Transfer* transfer = find(type == Type::piece ? detail.receive : detail.send);
    if (transfer == nullptr) return;  // its call has failed
    if (type == Type::taken) return end_part(*transfer);

    const std::size_t whole = transfer->data.size();
    if (detail.offset > whole || detail.size > whole - detail.offset || body.size() > detail.size)
        throw Error(fmt::format("rank {} named a piece that fits no transfer", peer_of(transfer->rank).rank));
    const std::span<std::byte> piece = transfer->data.subspan(detail.offset, detail.size);
    if (type == Type::request) {
        post(transfer->rank, Type::piece, utils::bytes_of(detail), piece);
    } else {
        utils::copy_bytes(piece.data(), body);
        request_piece(*transfer);
    }
    if (detail.offset + detail.size == whole) end_part(*transfer);
}

// At the end of a call, an unexpected message that still belongs to that call shows a mismatch.
void Transfers::clear_up() {
    if (!is_idle()) throw Error("a coll component has ended a call before its transfers");
    std::erase_if(letters_, [this](const auto& letter) {
        if (!is_current(letter.second.header)) return false;
        mismatch_detector_.report_mismatch(letter.first, ended_);
        return true;
    });
}

}  // namespace tenon::base
