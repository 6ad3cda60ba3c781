#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

namespace tenon::base {

/// Limits the size and number of rendezvous gets in flight to one peer.
///
/// A get request travels behind the data that its rank is already sending. If two ranks get much data from each other
/// over a slow link, they therefore take turns, and each direction is idle part of the time. So once the gets from a
/// peer take long, they are split into pieces, of which only four are in flight. Queues then stay short, and equal
/// windows keep both directions full (Zhang, Shenker and Clark, SIGCOMM 1991).
class GetWindow {
public:
    /// The largest get to make, in bytes.
    [[nodiscard]] std::size_t piece() const { return piece_; }

    /// Returns false if a get must wait. Otherwise counts it as in flight.
    bool admit() {
        if (piece_ != unlimited && in_flight_ >= 4) return false;
        ++in_flight_;
        return true;
    }

    /// Records a finished get. The piece size halves if the get was queued for over 4 ms, and doubles after enough
    /// bytes have been queued for under 1 ms.
    void note_end(std::size_t size, std::chrono::nanoseconds taken) {
        using namespace std::chrono_literals;
        --in_flight_;
        if (size <= smallest) latency_ = std::min(latency_.value_or(taken), taken);
        const std::chrono::nanoseconds queued = taken - latency_.value_or(0ns);
        if (queued > 4ms) piece_ = std::max(smallest, std::min(piece_, size) / 2);
        quick_bytes_ = queued < 1ms ? quick_bytes_ + size : 0;
        if (quick_bytes_ >= longest_burst && size > piece_ / 2) {
            piece_ = piece_ >= largest ? unlimited : 2 * piece_;
            quick_bytes_ = 0;
        }
    }

    /// Records a get that was admitted, and has moved no data.
    void note_failure() { --in_flight_; }

private:
    static constexpr std::size_t smallest = std::size_t{64} << 10;
    static constexpr std::size_t largest = std::size_t{4} << 20;
    static constexpr std::size_t unlimited = SIZE_MAX;

    /// A traffic-shaped link that has been idle passes its first bytes at once, which says nothing of its rate. So the
    /// piece size grows only after this many quick bytes.
    static constexpr std::size_t longest_burst = std::size_t{1} << 20;

    std::size_t piece_ = unlimited;
    int in_flight_ = 0;
    std::size_t quick_bytes_ = 0;  // bytes got since the last get that was queued

    // The time of the quickest small get. Any time beyond it counts as queueing.
    std::optional<std::chrono::nanoseconds> latency_;
};

}  // namespace tenon::base
