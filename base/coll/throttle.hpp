#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>

namespace tenon::base {

/// Limits the size and number of rendezvous gets in flight to each peer.
///
/// A get request travels behind the data that its rank is already sending. If two ranks get much data from each other
/// over a slow link, they therefore take turns, and each direction is idle part of the time. So once the gets from a
/// peer take long, they are split into pieces, of which only four are in flight. Queues then stay short, and equal
/// windows keep both directions full (Zhang, Shenker and Clark, SIGCOMM 1991).
class Throttle {
public:
    static constexpr std::size_t smallest = std::size_t{64} << 10;
    static constexpr std::size_t unlimited = SIZE_MAX;

    /// The largest get to make from `rank`, in bytes.
    [[nodiscard]] std::size_t piece(int rank) { return paths_[rank].piece; }

    /// Returns false if a get from `rank` must wait. Otherwise counts it as in flight.
    bool admit(int rank) {
        Path& path = paths_[rank];
        if (path.piece != unlimited && path.in_flight >= 4) return false;
        ++path.in_flight;
        return true;
    }

    /// Records a finished get. The piece size halves if the get was queued for over 4 ms, and doubles after enough
    /// bytes have been queued for under 1 ms.
    void note_end(int rank, std::size_t size, std::chrono::nanoseconds taken) {
        using namespace std::chrono_literals;
        Path& path = paths_[rank];
        --path.in_flight;
        if (size <= smallest) path.latency = std::min(path.latency.value_or(taken), taken);
        const std::chrono::nanoseconds queued = taken - path.latency.value_or(0ns);
        if (queued > 4ms) path.piece = std::max(smallest, std::min(path.piece, size) / 2);
        path.quick_bytes = queued < 1ms ? path.quick_bytes + size : 0;
        if (path.quick_bytes >= longest_burst && size > path.piece / 2) {
            path.piece = path.piece >= largest ? unlimited : 2 * path.piece;
            path.quick_bytes = 0;
        }
    }

    void forget_gets() {
        for (auto& [rank, path] : paths_) path.in_flight = 0;
    }

private:
    static constexpr std::size_t largest = std::size_t{4} << 20;

    /// A traffic-shaped link that has been idle passes its first bytes at once, which says nothing of its rate. So the
    /// piece size grows only after this many quick bytes.
    static constexpr std::size_t longest_burst = std::size_t{1} << 20;

    struct Path {
        std::size_t piece = unlimited;
        int in_flight = 0;
        std::size_t quick_bytes = 0;  ///< bytes got since the last get that was queued
        /// The time of the quickest small get. Any time beyond it counts as queueing.
        std::optional<std::chrono::nanoseconds> latency;
    };

    std::map<int, Path> paths_;
};

}  // namespace tenon::base
