#include "components/common/network/msg_sequencer.hpp"

#include <algorithm>

namespace tenon::network {
namespace {

constexpr std::size_t most_to_self = 64;

}  // namespace

// Sends must always find a buffer, however little can be registered. So that one is taken first.
MsgSequencer::MsgSequencer(mca::Host host, Rail& link, ConnectionTable& contacts, BufferPool& pool)
    : host_(host), link_(link), contacts_(contacts), pool_(pool) {
    const Rail::Local spare = pool.take().value();
    std::vector<Rail::Local> buffers;
    while (buffers.size() < std::min(link.caps().receive_buffers, pool.capacity() / 2)) {
        if (const std::optional<Rail::Local> buffer = pool.take()) buffers.push_back(*buffer);
    }
    pool.give_back(spare);
    link.listen(buffers);
}

bool MsgSequencer::send_to_self(std::uint64_t tag, utils::Bytes payload) {
    if (to_self_.size() >= most_to_self) return false;
    lay_out(to_self_.emplace_back(sizeof(Header) + payload.size()).data(), {0, tag, rank_, 0}, payload);
    host_.wake(rank_);
    return true;
}

void MsgSequencer::add_sending() {
    idle_.reserve(sendings_.size() + 1);
    idle_.push_back(&sendings_.emplace_back());
    idle_.back()->is_message = true;
}

void MsgSequencer::finish(OwnedOpContext& step) noexcept {
    auto& sending = static_cast<Sending&>(step);
    pool_.give_back(sending.buffer);
    idle_.push_back(&sending);
}

// This rank's own and the others' take turns.
bool MsgSequencer::receive_any(tenon_message& message) {
    const std::deque<Rail::RecvCompletion>& arrivals = link_.arrivals();
    std::optional<utils::Bytes> packet;
    if (to_self_.empty() || reading_ == &to_self_) {
        reading_ = reordered_.empty() ? nullptr : &reordered_;
        while (reading_ == nullptr && !arrivals.empty() && !is_next(arrivals.front().packet)) link_.consume();
        if (!arrivals.empty()) packet = arrivals.front().packet;
    } else {
        reading_ = &to_self_;
    }
    if (reading_ == nullptr && !packet && !to_self_.empty()) reading_ = &to_self_;
    if (reading_ != nullptr) packet = reading_->front();
    answer_newcomers();
    if (packet) message = message_in(*packet);
    return packet.has_value();
}

// Keeps a copy of one that is early.
bool MsgSequencer::is_next(utils::Bytes packet) {
    utils::Bytes rest = packet;
    const Header header = packet.size() < sizeof(Header) ? Header{} : utils::take<Header>(rest);
    const int source = header.source < 0 ? ~header.source : header.source;
    if (header.token != contacts_.token() || source >= host_.job().ranks || packet.size() > pool_.buffer_size()) {
        if (!std::exchange(has_warned_, true))
            host_.warn("packets that are not from this job have come, and are dropped.");
        return false;
    }
    Connection& contact = contacts_[source];
    ConnectionTable::note_answer(contact, 0);
    if (header.source < 0) return false;
    if (header.number != contact.received) {
        contact.early.emplace(header.number, std::vector(packet.begin(), packet.end()));
        return false;
    }
    if (contact.received++ == 0 && !contact.has_been_spoken_to) unanswered_.push_back(&contact);
    for (; !contact.early.empty() && contact.early.contains(contact.received); ++contact.received)
        reordered_.push_back(std::move(contact.early.extract(contact.received).mapped()));
    return true;
}

void MsgSequencer::answer_newcomers() {
    std::erase_if(unanswered_, [this](Connection* contact) {
        return contact->has_been_spoken_to || post(*contact, {contacts_.token(), 0, ~rank_, 0}, {});
    });
}

}  // namespace tenon::network
