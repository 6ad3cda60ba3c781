#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

namespace tenon::check {

/// What things cost in a simulation, in nanoseconds, after LogGP (Alexandrov, Ionescu, Schauser and Scheiman, 1995).
/// The defaults are round figures for a cluster with 100 Gbit/s links, and no measurement.
struct Model {
    struct Link {
        double latency;
        double overhead;  ///< of a rank's own time, for each message that it sends or receives
        double per_byte;
    };

    /// Its bytes take the receiver's time.
    Link in_node = {.latency = 80, .overhead = 15, .per_byte = 0.1};

    /// Its bytes take the time of both nodes' ports, and so does a gap for each message.
    Link between_nodes = {.latency = 1500, .overhead = 200, .per_byte = 0.08};
    double gap = 20;

    double per_byte_combined = 0.05;

    /// A larger transfer waits for its receive, and takes two more trips.
    std::size_t eager_size = 8192;

    /// Messages get seeded delays of up to this, and so overtake each other. Any transfer may then wait for its
    /// receive.
    double jitter = 0;
};

/// When messages arrive.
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

    /// Most are short, and a few are long.
    double delay() {
        if (model_.jitter == 0) return 0;
        const double share = static_cast<double>(draw() % 1024) / 1024;
        return model_.jitter * share * share * share;
    }

    std::uint64_t draw() { return random_(); }

private:
    /// When each direction is next free.
    struct Port {
        double out = 0;
        double in = 0;
    };

    Model model_;
    std::mt19937_64 random_;
    std::vector<Port> ports_;
};

}  // namespace tenon::check
