#pragma once

#include "edge_list.hpp"

#include <deque>
#include <unordered_map>
#include <vector>

namespace bfs {

inline constexpr std::int64_t unreached = -1;

struct Node {
    std::vector<Vertex> neighbours;
    std::int64_t distance = unreached;
};

using Graph = std::unordered_map<Vertex, Node>;

/// The reference: one thread, one queue, and the whole graph.
inline void search_serially(Graph& graph, Vertex source) {
    graph[source].distance = 0;
    for (std::deque<Vertex> queue = {source}; !queue.empty(); queue.pop_front()) {
        const Node& node = graph[queue.front()];
        for (const Vertex neighbour : node.neighbours) {
            std::int64_t& distance = graph[neighbour].distance;
            if (distance != unreached) continue;
            distance = node.distance + 1;
            queue.push_back(neighbour);
        }
    }
}

}  // namespace bfs
