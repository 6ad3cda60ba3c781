#include "base/peers/roll_call.hpp"

#include <algorithm>

namespace tenon::base {
namespace {

constexpr int fan_out = 4;

}  // namespace

RollCall::RollCall(Messenger& messenger, int rank, int ranks)
    : messenger_(messenger), parent_(rank == 0 ? -1 : (rank - 1) / fan_out) {
    const std::int64_t first = std::int64_t{rank} * fan_out + 1;
    for (std::int64_t child = first; child < first + fan_out && child < ranks; ++child) {
        children_.push_back(static_cast<int>(child));
    }
    messenger.route(PacketKind::roll_call, [this](const Packet& packet) {
        const std::scoped_lock lock(mutex_);
        if (packet.source == parent_) {
            spread(packet.label.id);
        } else {
            count(packet.label.id);
        }
    });
}

void RollCall::answer(std::uint64_t number, std::function<void()> when_all) {
    const std::scoped_lock lock(mutex_);
    entries_[number].when_all = std::move(when_all);
    count(number);
}

void RollCall::count(std::uint64_t number) {
    if (++entries_[number].answers <= children_.size()) return;
    if (parent_ < 0) {
        spread(number);
    } else {
        messenger_.send(parent_, {PacketKind::roll_call, 0, number});
    }
}

void RollCall::spread(std::uint64_t number) {
    const auto entry = entries_.extract(number);
    for (const int child : children_) messenger_.send(child, {PacketKind::roll_call, 0, number});
    if (entry && entry.mapped().when_all) entry.mapped().when_all();
}

bool RollCall::owes_news() const {
    return std::ranges::any_of(children_, [this](int child) { return messenger_.has_queued_for(child); });
}

}  // namespace tenon::base
