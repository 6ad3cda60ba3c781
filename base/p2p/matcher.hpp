#pragma once

#include "utils/hash.hpp"

#include <tenon/status.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <list>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

namespace tenon::base {

/// What a message is matched by. A receive's may have `any_rank` and `any_tag`.
struct Envelope {
    bool operator==(const Envelope&) const = default;

    /// Whether a receive with this envelope takes that message.
    [[nodiscard]] bool takes(const Envelope& message) const {
        return context == message.context && (rank == message.rank || rank == any_rank) &&
               (tag == message.tag || tag == any_tag);
    }

    std::uint64_t context;  ///< a team, or one of its collective calls
    int rank;               ///< of the other side
    int tag;
};

/// The matching engine: the posted receives that have no message yet, and the unexpected messages that have no receive
/// yet. As in MPI, a message goes to the oldest receive that takes it, and a receive gets the oldest message that it
/// takes. Each match takes constant time. It is not thread-safe.
///
/// A `Receive` is a pointer or a number, and is never null or 0.
template <class Receive, class Message>
class Matcher {
public:
    struct Posted {
        Envelope envelope;
        Receive receive;
        std::uint64_t number;  ///< in the order of posting
    };
    struct Unexpected {
        Envelope envelope;
        Message message;
    };

    void post(const Envelope& envelope, Receive receive) {
        if (newest_) posted_[newest_->envelope].push_back(*newest_);
        newest_.emplace(Posted{envelope, receive, ++last_number_});
    }

    /// Removes the receive that takes this message. Returns `Receive{}` if there is none.
    Receive take_receive(const Envelope& message) {
        if (!posted_.empty()) [[unlikely]] {
            if (const Receive older = take_from_table(message)) return older;
        }
        if (!newest_ || !newest_->envelope.takes(message)) return {};
        const Receive receive = newest_->receive;
        newest_.reset();
        return receive;
    }

    /// Removes that receive. Returns false if it is not posted.
    bool withdraw(const Envelope& envelope, Receive receive) {
        if (newest_ && newest_->receive == receive) {
            newest_.reset();
            return true;
        }
        const auto bin = posted_.find(envelope);
        if (bin == posted_.end()) return false;
        const bool was_posted = bin->second.remove_if([&](const Posted& one) { return one.receive == receive; }) != 0;
        if (bin->second.empty()) posted_.erase(bin);
        return was_posted;
    }

    /// All posted receives, oldest first.
    [[nodiscard]] std::vector<Posted> posted() const {
        std::vector<Posted> all;
        for (const auto& [envelope, bin] : posted_) all.insert(all.end(), bin.begin(), bin.end());
        if (newest_) all.push_back(*newest_);
        std::ranges::sort(all, {}, &Posted::number);
        return all;
    }
    void clear_posted() {
        posted_.clear();
        newest_.reset();
    }

    void keep(const Envelope& envelope, Message message) {
        const auto arrival = arrivals_.insert(arrivals_.end(), Arrival{{envelope, std::move(message)}});
        for (auto* entry = arrival->entries.begin(); const Envelope& taker : takers_of(envelope)) {
            Bin& bin = unexpected_[taker];
            *entry++ = bin.insert(bin.end(), arrival);
        }
    }

    /// The message that a receive with this envelope would get, or null.
    [[nodiscard]] const Unexpected* peek(const Envelope& receive) {
        const auto arrival = find(receive);
        return arrival == arrivals_.end() ? nullptr : &*arrival;
    }

    /// Removes the message that this receive gets.
    std::optional<Unexpected> take_message(const Envelope& receive) {
        const auto arrival = find(receive);
        return arrival == arrivals_.end() ? std::nullopt : std::optional(remove(arrival));
    }

    /// Removes the unexpected messages for which `is_chosen(envelope, message)` is true.
    template <class Predicate>
    void erase_messages_if(Predicate is_chosen) {
        for (auto next = arrivals_.begin(); next != arrivals_.end();) {
            const auto arrival = next++;
            if (is_chosen(arrival->envelope, arrival->message)) remove(arrival);
        }
    }

    /// The unexpected messages, oldest first.
    [[nodiscard]] const auto& unexpected() const { return arrivals_; }

private:
    struct Arrival;
    using Place = typename std::list<Arrival>::iterator;
    using Bin = std::list<Place>;

    /// Each unexpected message is in the bins of all four envelopes that take it.
    struct Arrival : Unexpected {
        std::array<typename Bin::iterator, 4> entries = {};
    };

    struct Hash {
        std::size_t operator()(const Envelope& envelope) const noexcept {
            return utils::mix(utils::mix(envelope.context, static_cast<std::uint32_t>(envelope.rank)),
                              static_cast<std::uint32_t>(envelope.tag));
        }
    };

    static std::array<Envelope, 4> takers_of(const Envelope& message) {
        return {message, Envelope{message.context, message.rank, any_tag},
                Envelope{message.context, any_rank, message.tag}, Envelope{message.context, any_rank, any_tag}};
    }

    [[gnu::noinline]] Receive take_from_table(const Envelope& message) {
        auto oldest = posted_.end();
        for (const Envelope& taker : takers_of(message)) {
            const auto bin = posted_.find(taker);
            if (bin == posted_.end()) continue;
            if (oldest == posted_.end() || bin->second.front().number < oldest->second.front().number) oldest = bin;
        }
        if (oldest == posted_.end()) return {};
        const Receive receive = oldest->second.front().receive;
        oldest->second.pop_front();
        if (oldest->second.empty()) posted_.erase(oldest);
        return receive;
    }

    Place find(const Envelope& receive) {
        if (arrivals_.empty()) return arrivals_.end();
        const auto bin = unexpected_.find(receive);
        return bin == unexpected_.end() ? arrivals_.end() : bin->second.front();
    }

    Unexpected remove(Place arrival) {
        for (const auto* entry = arrival->entries.begin(); const Envelope& taker : takers_of(arrival->envelope)) {
            const auto bin = unexpected_.find(taker);
            bin->second.erase(*entry++);
            if (bin->second.empty()) unexpected_.erase(bin);
        }
        Unexpected taken{arrival->envelope, std::move(arrival->message)};
        arrivals_.erase(arrival);
        return taken;
    }

    // The newest receive stays out of the table, so a rank that posts one at a time never hashes or allocates.
    std::optional<Posted> newest_;
    std::unordered_map<Envelope, std::list<Posted>, Hash> posted_;
    std::uint64_t last_number_ = 0;
    std::list<Arrival> arrivals_;
    std::unordered_map<Envelope, Bin, Hash> unexpected_;
};

}  // namespace tenon::base
