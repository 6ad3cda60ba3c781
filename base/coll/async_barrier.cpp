#include "base/coll/async_barrier.hpp"

#include <algorithm>
#include <utility>

namespace tenon::base {
namespace {

constexpr int fan_out = 4;

}  // namespace

AsyncBarrier::AsyncBarrier(TeamChannel& channel)
    : channel_(channel), parent_(channel.group().rank() == 0 ? -1 : (channel.group().rank() - 1) / fan_out) {
    const std::int64_t first = std::int64_t{channel.group().rank()} * fan_out + 1;
    for (std::int64_t child = first; child < first + fan_out && child < channel.group().size(); ++child) {
        children_.push_back(static_cast<int>(child));
    }
}

void AsyncBarrier::on_packet(const Packet& packet) {
    utils::Bytes payload = packet.payload;
    const auto message = utils::take<Message>(payload);
    const std::scoped_lock lock(mutex_);
    if (packet.source == parent_) {
        release(message);
    } else {
        count_arrival(message);
    }
}

void AsyncBarrier::arrive(std::uint64_t number, std::function<void()> when_all) {
    arrive_and_sum(number, 0, [when_all = std::move(when_all)](std::uint64_t /*sum*/) { when_all(); });
}

void AsyncBarrier::arrive_and_sum(std::uint64_t number, std::uint64_t value,
                                  std::function<void(std::uint64_t)> when_all) {
    const std::scoped_lock lock(mutex_);
    entries_[number].when_all = std::move(when_all);
    count_arrival({number, value});
}

void AsyncBarrier::count_arrival(Message arrival) {
    Entry& entry = entries_[arrival.number];
    entry.sum += arrival.sum;
    if (++entry.arrivals <= children_.size()) return;
    const Message of_subtree{arrival.number, entry.sum};
    if (parent_ < 0) {
        release(of_subtree);
    } else {
        channel_.send(parent_, PacketKind::async_barrier, utils::bytes_of(of_subtree));
    }
}

void AsyncBarrier::release(Message message) {
    const auto entry = entries_.extract(message.number);
    for (const int child : children_) channel_.send(child, PacketKind::async_barrier, utils::bytes_of(message));
    if (entry && entry.mapped().when_all) entry.mapped().when_all(message.sum);
}

bool AsyncBarrier::has_unsent() const {
    return std::ranges::any_of(children_, [this](int child) { return channel_.has_queued_for(child); });
}

}  // namespace tenon::base
