#include "utils/network/post.hpp"

#include <algorithm>

namespace tenon::network {
namespace {

constexpr std::size_t most_to_self = 64;

void lay_out(std::byte* packet, const Post::Header& header, utils::Bytes payload) {
    std::memcpy(packet, &header, sizeof header);
    utils::copy_bytes(packet + sizeof header, payload);
}

}  // namespace

// Sends must always find a buffer, however little can be registered. So that one is taken first.
Post::Post(mca::Host host, Link& link, Contacts& contacts, BufferPool& pool)
    : host_(host), link_(link), contacts_(contacts), pool_(pool) {
    const Link::Local spare = pool.take().value();
    std::vector<Link::Local> buffers;
    while (buffers.size() < std::min(link.facts().receive_buffers, pool.capacity() / 2)) {
        if (const std::optional<Link::Local> buffer = pool.take()) buffers.push_back(*buffer);
    }
    pool.give_back(spare);
    link.listen(buffers);
}

bool Post::send(int rank, std::uint64_t tag, utils::Bytes payload) {
    if (payload.size() > pool_.buffer_size() - sizeof(Header))
        throw std::length_error("a message is larger than the transport has declared");
    if (rank == host_.job().rank) {
        if (to_self_.size() >= most_to_self) return false;
        lay_out(to_self_.emplace_back(sizeof(Header) + payload.size()).data(), {0, tag, rank, 0}, payload);
        host_.wake(rank);
        return true;
    }
    Contact& contact = contacts_[rank];
    contacts_.note_use(contact, 0);
    if (!post(contact, {contacts_.token(), tag, host_.job().rank, contact.sent}, payload)) return false;
    ++contact.sent;
    return true;
}

bool Post::post(Contact& contact, const Header& header, utils::Bytes payload) {
    Link::Peer* const peer = contacts_.peer(contact, 0);
    if (peer == nullptr) return false;
    if (idle_.empty()) {
        idle_.reserve(sendings_.size() + 1);
        idle_.push_back(&sendings_.emplace_back());
    }
    const std::optional<Link::Local> buffer = pool_.take();
    if (!buffer) return false;
    Sending& sending = *idle_.back();
    sending.is_message = true;
    sending.rank = contact.rank;
    sending.buffer = {buffer->bytes.first(sizeof header + payload.size()), buffer->memory};
    lay_out(buffer->bytes.data(), header, payload);

    const Link::Posted posted = link_.send(*peer, sending.buffer, sending);
    posted == Link::Posted::pending ? idle_.pop_back() : pool_.give_back(*buffer);
    contact.has_been_spoken_to |= posted != Link::Posted::retry;
    return posted != Link::Posted::retry;
}

void Post::finish(OwnedStep& step) noexcept {
    auto& sending = static_cast<Sending&>(step);
    pool_.give_back(sending.buffer);
    idle_.push_back(&sending);
}

// This rank's own and the others' take turns.
bool Post::receive(tenon_message& message) {
    std::optional<utils::Bytes> packet;
    if (to_self_.empty() || reading_ == &to_self_) {
        reading_ = reordered_.empty() ? nullptr : &reordered_;
        while (reading_ == nullptr && (packet = link_.peek()) && !is_next(*packet)) link_.consume();
    } else {
        reading_ = &to_self_;
    }
    if (reading_ == nullptr && !packet && !to_self_.empty()) reading_ = &to_self_;
    if (reading_ != nullptr) packet = reading_->front();
    if (!unanswered_.empty()) [[unlikely]]
        answer_newcomers();
    if (!packet) return false;
    const auto header = utils::take<Header>(*packet);
    message = {header.source, header.tag, packet->data(), packet->size()};
    return true;
}

void Post::consume() { reading_ != nullptr ? reading_->pop_front() : link_.consume(); }

// Keeps a copy of one that is early.
bool Post::is_next(utils::Bytes packet) {
    utils::Bytes rest = packet;
    const Header header = packet.size() < sizeof(Header) ? Header{} : utils::take<Header>(rest);
    const int source = header.source < 0 ? ~header.source : header.source;
    if (header.token != contacts_.token() || source >= host_.job().size || packet.size() > pool_.buffer_size())
        [[unlikely]] {
        if (!std::exchange(has_warned_, true))
            host_.warn("packets that are not from this job have come, and are dropped.");
        return false;
    }
    Contact& contact = contacts_[source];
    Contacts::note_answer(contact, 0);
    if (header.source < 0) return false;
    if (header.number != contact.received) [[unlikely]] {
        contact.early.emplace(header.number, std::vector(packet.begin(), packet.end()));
        return false;
    }
    if (contact.received++ == 0 && !contact.has_been_spoken_to) unanswered_.push_back(&contact);
    for (; !contact.early.empty() && contact.early.contains(contact.received); ++contact.received)
        reordered_.push_back(std::move(contact.early.extract(contact.received).mapped()));
    return true;
}

void Post::answer_newcomers() {
    std::erase_if(unanswered_, [this](Contact* contact) {
        return contact->has_been_spoken_to || post(*contact, {contacts_.token(), 0, ~host_.job().rank, 0}, {});
    });
}

}  // namespace tenon::network
