#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>

namespace tenon::base {

/// A request for data travels behind what its rank is sending. If two ranks fetch much from each other over a slow
/// link, they therefore take turns, and each direction idles. So once gets from a rank take long, they are cut up, and
/// only four are in flight: queues stay short, and equal windows keep both directions full (Zhang, Shenker and Clark,
/// SIGCOMM 1991).
class Throttle {
public:
    static constexpr std::size_t smallest = std::size_t{64} << 10;
    static constexpr std::size_t unlimited = SIZE_MAX;

    [[nodiscard]] std::size_t piece(int rank) { return paths_[rank].piece; }

    /// Counts a get that begins, unless it must wait.
    bool admit(int rank) {
        Path& path = paths_[rank];
        if (path.piece != unlimited && path.in_flight >= 4) return false;
        ++path.in_flight;
        return true;
    }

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

    /// A shaped link that has been idle passes its first bytes at once, which says nothing of its rate.
    static constexpr std::size_t longest_burst = std::size_t{1} << 20;

    struct Path {
        std::size_t piece = unlimited;
        int in_flight = 0;
        std::size_t quick_bytes = 0;                      ///< of the gets since the last that queued
        std::optional<std::chrono::nanoseconds> latency;  ///< the quickest small get, which no cutting would hasten
    };

    std::map<int, Path> paths_;
};

}  // namespace tenon::base
