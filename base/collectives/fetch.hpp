#pragma once

#include "base/peers/completion.hpp"

#include <algorithm>
#include <chrono>
#include <list>
#include <map>

namespace tenon::base {

/// A request for data travels behind what its rank is sending. If two ranks fetch much from each other over a slow
/// link, they therefore take turns, and each direction idles. So once gets take long, they are cut up, and only four
/// from a rank are in flight: queues stay short, and equal windows keep both directions full (Zhang, Shenker and Clark,
/// SIGCOMM 1991).
class Throttle {
public:
    [[nodiscard]] std::size_t piece() const { return piece_; }

    /// Counts a get that begins, unless it must wait.
    bool admit(int rank) {
        int& gets = in_flight_[rank];
        if (piece_ != unlimited && gets >= 4) return false;
        ++gets;
        return true;
    }

    void note_end(int rank, std::size_t size, std::chrono::nanoseconds taken) {
        using namespace std::chrono_literals;
        --in_flight_[rank];
        if (taken > 4ms) piece_ = std::max(smallest, std::min(piece_, size) / 2);
        if (taken < 1ms && size > piece_ / 2) piece_ = piece_ >= largest ? unlimited : 2 * piece_;
    }

    void forget_gets() { in_flight_.clear(); }

private:
    static constexpr std::size_t smallest = std::size_t{64} << 10;
    static constexpr std::size_t largest = std::size_t{4} << 20;
    static constexpr std::size_t unlimited = SIZE_MAX;

    std::size_t piece_ = unlimited;
    std::map<int, int> in_flight_;
};

/// Fills a buffer from another rank's memory, by a transport's gets.
class Fetch {
public:
    struct Source {
        int rank;
        const framework::Transport& transport;
        const framework::Transport::Remote* remote;  ///< null counts as a refusal
        std::uint64_t offset;
    };

    /// `attached` may own the source's remote.
    Fetch(const Source& source, std::unique_ptr<framework::Transport::Remote> attached, std::span<std::byte> target)
        : source_(source), attached_(std::move(attached)), rest_(target), is_declined_(source.remote == nullptr) {}

    /// Returns TENON_PENDING while any get is unfinished, and then TENON_OK or TENON_DECLINED.
    tenon_status test(Engine& engine, Throttle& throttle) {
        // Only a network has queues.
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
            const std::size_t size = is_throttled ? std::min(throttle.piece(), rest_.size()) : rest_.size();
            gets_.emplace_back(engine, source_.offset, rest_.first(size),
                               is_throttled ? Clock::now() : Clock::time_point());
            source_.offset += size;
            rest_ = rest_.subspan(size);
            if (has_ended(gets_.back())) gets_.pop_back();
        }
        if (!gets_.empty()) return TENON_PENDING;
        return is_declined_ ? TENON_DECLINED : rest_.empty() ? TENON_OK : TENON_PENDING;
    }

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
