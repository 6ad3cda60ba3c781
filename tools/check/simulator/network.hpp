#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

namespace tenon::check {

/// The simulator's cost model, in nanoseconds, after LogGP (Alexandrov, Ionescu, Schauser and Scheiman, 1995). The
/// defaults are round figures for a cluster with 100 Gbit/s links. They are not measured.
struct Model {
    struct Link {
        double latency;
        double overhead;  ///< the CPU time of a rank for each message that it sends or receives
        double per_byte;
    };

    /// Inside a node, the receiver's CPU pays `per_byte`.
    Link in_node = {.latency = 80, .overhead = 15, .per_byte = 0.1};

    /// Between nodes, a message occupies the ports of both nodes, for `per_byte` per byte plus `gap`.
    Link between_nodes = {.latency = 1500, .overhead = 200, .per_byte = 0.08};
    double gap = 20;

    double per_byte_combined = 0.05;

    /// The eager limit. A larger transfer uses rendezvous: it waits for the receive, and costs two more latencies.
    std::size_t eager_size = 8192;

    /// The largest pseudo-random delay of a message. If it is not 0, messages may overtake each other, and a transfer
    /// of any size may use rendezvous.
    double jitter = 0;

    /// Whether ranks are polled as unevenly as real ones: at times a rank stalls inside a call for many times the
    /// jitter, or is tested twice, or has its `wait` entry called.
    bool polls_unevenly = false;
};

/// Computes the arrival times of messages under a Model, including contention for each node's port.
class Network {
public:
    Network(const Model& model, int nodes, std::uint64_t seed)
        : model_(model), random_(seed), ports_(static_cast<std::size_t>(nodes)) {}

    [[nodiscard]] const Model& model() const { return model_; }
    [[nodiscard]] const Model::Link& link(int from_node, int to_node) const {
        return from_node == to_node ? model_.in_node : model_.between_nodes;
    }

    double arrival(int from_node, int to_node, double sent, std::size_t size) {
        if (from_node != to_node) {
            double& out = ports_[static_cast<std::size_t>(from_node)].out;
            double& in = ports_[static_cast<std::size_t>(to_node)].in;
            const double length = model_.gap + static_cast<double>(size) * model_.between_nodes.per_byte;
            out = std::max(sent, out) + length;
            sent = in = std::max(out, in + length);
        }
        return sent + link(from_node, to_node).latency + delay();
    }

    bool is_eager(std::size_t size) { return size <= model_.eager_size && (model_.jitter == 0 || draw() % 2 == 0); }

    /// Draws a delay of up to `jitter`. Most delays are short, and a few are long.
    double delay() {
        if (model_.jitter == 0) return 0;
        const double share = static_cast<double>(draw() % 1024) / 1024;
        return model_.jitter * share * share * share;
    }

    std::uint64_t draw() { return random_(); }

private:
    /// The times at which a node's port is next free to send and to receive.
    struct Port {
        double out = 0;
        double in = 0;
    };

    Model model_;
    std::mt19937_64 random_;
    std::vector<Port> ports_;
};

}  // namespace tenon::check
