#pragma once

#include "base/coll/throttle.hpp"
#include "base/p2p/completion.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <list>
#include <memory>
#include <span>
#include <utility>

namespace tenon::base {

/// The receiver's part of a rendezvous (see Transfers): fills a buffer from the sender's memory with the transport's
/// gets.
class Fetch {
public:
    struct Source {
        int rank;
        const framework::Transport& transport;
        const framework::Transport::Remote* remote;  ///< if it is null, `test` returns TENON_DECLINED
        std::uint64_t offset;
    };

    /// `attached` is null, or owns `source.remote`.
    Fetch(const Source& source, std::unique_ptr<framework::Transport::Remote> attached, std::span<std::byte> target)
        : source_(source), attached_(std::move(attached)), rest_(target), is_declined_(source.remote == nullptr) {}

    /// Starts and tests gets. Returns TENON_PENDING while any is unfinished or still to be started. Then it returns
    /// TENON_OK, or TENON_DECLINED if the transport cannot do them.
    tenon_status test(Engine& engine, Throttle& throttle) {
        // Gets queue up only on a network, so those within a node are not throttled.
        const bool is_throttled = source_.transport.declares(TENON_TRANSPORT_CROSSES_NODES);
        const auto has_ended = [&](Get& get) {
            const tenon_status status =
                get.completion.test([&](auto* done) { return source_.remote->get(get.offset, get.target, done); });
            if (status == TENON_PENDING) return false;
            if (is_throttled) throttle.note_end(source_.rank, get.target.size(), Clock::now() - get.start);
            if (!source_.transport.component().ok_unless(TENON_DECLINED, status, "get")) is_declined_ = true;
            return true;
        };
        gets_.remove_if(has_ended);
        while (!is_declined_ && !rest_.empty() && (!is_throttled || throttle.admit(source_.rank))) {
            const std::size_t size = is_throttled ? std::min(throttle.piece(source_.rank), rest_.size()) : rest_.size();
            gets_.emplace_back(engine, source_.offset, rest_.first(size),
                               is_throttled ? Clock::now() : Clock::time_point());
            source_.offset += size;
            rest_ = rest_.subspan(size);
            if (has_ended(gets_.back())) gets_.pop_back();
        }
        if (!gets_.empty()) return TENON_PENDING;
        return is_declined_ ? TENON_DECLINED : rest_.empty() ? TENON_OK : TENON_PENDING;
    }

    /// Whether the transport may still write to the buffer.
    [[nodiscard]] bool is_in_transport() const {
        return std::ranges::any_of(gets_, [](const Get& get) { return get.completion.is_in_transport(); });
    }

private:
    using Clock = std::chrono::steady_clock;

    struct Get {
        Get(Engine& engine, std::uint64_t its_offset, std::span<std::byte> its_target, Clock::time_point now)
            : completion(engine), offset(its_offset), target(its_target), start(now) {}

        Completion completion;
        std::uint64_t offset;
        std::span<std::byte> target;
        Clock::time_point start;
    };

    Source source_;
    std::unique_ptr<framework::Transport::Remote> attached_;
    std::span<std::byte> rest_;
    bool is_declined_;
    std::list<Get> gets_;
};

}  // namespace tenon::base
