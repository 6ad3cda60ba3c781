// Breadth-first search over an edge list. It prints how many vertices lie at each distance from the source:
//     tenon run -n 4 bfs [--source VERTEX] [--directed] [--check] FILE
//
// Each vertex has an owner, by its hash. The ranks read equal shares of the file and mail each edge to its owner. Then,
// level by level, tasks go through the frontier and mail each neighbour to its owner, which keeps the new ones.
#include "graph.hpp"

#include <tenon/tenon.hpp>

#include <iostream>
#include <limits>

namespace bfs {
namespace {

struct Options {
    std::optional<Vertex> source;  ///< by default the lowest
    bool is_directed = false;
    bool checks = false;
    std::string file;
};

std::optional<Options> parse(std::span<char* const> arguments) {
    Options options;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        const std::string_view argument = arguments[i];
        if (argument == "--source" && i + 1 < arguments.size()) {
            options.source = parse_vertex(arguments[++i]);
            if (!options.source) return std::nullopt;
        } else if (argument == "--directed") {
            options.is_directed = true;
        } else if (argument == "--check") {
            options.checks = true;
        } else if (argument.starts_with("--") || !options.file.empty()) {
            return std::nullopt;
        } else {
            options.file = argument;
        }
    }
    return options.file.empty() ? std::nullopt : std::optional(options);
}

int owner_of(Vertex vertex, const tenon::Team& world) {
    return static_cast<int>((vertex * 0x9e3779b97f4a7c15U >> 32) % static_cast<std::uint64_t>(world.size()));
}

/// Collective. Returns whether any rank has a non-empty `complaint`. The lowest such rank prints its own.
bool anyone_complains(const tenon::Team& world, const std::string& complaint) {
    const int first = world.allreduce(complaint.empty() ? world.size() : world.rank(), tenon::min);
    if (first == world.rank()) std::cerr << "bfs: " + complaint + '\n';
    world.barrier();
    return first != world.size();
}

/// This rank's vertices.
std::optional<Graph> load(const tenon::Team& world, const Options& options) {
    Graph graph;
    const auto edges =
        world.mailbox<Edge>([&](int /*from*/, Edge edge) { graph[edge.from].neighbours.push_back(edge.to); });
    const auto ends = world.mailbox<Vertex>([&](int /*from*/, Vertex vertex) { graph.try_emplace(vertex); });
    const auto mail = [&](Edge edge) {
        edges.send(owner_of(edge.from, world), edge);
        options.is_directed ? ends.send(owner_of(edge.to, world), edge.to)
                            : edges.send(owner_of(edge.to, world), {edge.to, edge.from});
    };
    Reading reading;
    std::string complaint;
    try {
        reading = for_each_edge(options.file, static_cast<std::uint64_t>(world.rank()),
                                static_cast<std::uint64_t>(world.size()), mail);
    } catch (const std::runtime_error& error) {
        complaint = error.what();
    }
    edges.drain();
    ends.drain();
    const std::uint64_t line = world.inclusive_scan(reading.lines, tenon::sum);
    if (!reading.fault.empty()) complaint = options.file + ':' + std::to_string(line) + ": " + reading.fault;
    return anyone_complains(world, complaint) ? std::nullopt : std::optional(std::move(graph));
}

std::optional<Vertex> find_source(const tenon::Team& world, const Graph& graph, const Options& options) {
    Vertex lowest = std::numeric_limits<Vertex>::max();
    for (const auto& [vertex, node] : graph) lowest = std::min(lowest, vertex);
    const Vertex source = options.source.value_or(world.allreduce(lowest, tenon::min));
    const bool is_missing = owner_of(source, world) == world.rank() && !graph.contains(source);
    const std::string complaint =
        "'" + options.file + "' has no " + (options.source ? "vertex " + std::to_string(source) : "edges");
    return anyone_complains(world, is_missing ? complaint : "") ? std::nullopt : std::optional(source);
}

/// Sets the distances, and returns the number of vertices at each.
std::vector<std::uint64_t> search(tenon::Runtime& runtime, Graph& graph, Vertex source) {
    const tenon::Team& world = runtime.world();
    std::vector<std::uint64_t> counts;
    std::vector<const Node*> found;
    // The handler runs on this thread only, and the tasks read nothing that it writes.
    const auto visits = world.mailbox<Vertex>([&](int /*from*/, Vertex vertex) {
        Node& node = graph.at(vertex);
        if (node.distance != unreached) return;
        node.distance = std::ssize(counts);
        found.push_back(&node);
    });
    if (world.rank() == 0) visits.send(owner_of(source, world), source);
    for (;;) {
        visits.drain();
        const std::vector<const Node*> frontier = std::exchange(found, {});
        // A faster rank's visits for the next level may arrive during the allreduce. The handler takes the distance
        // from the size of `counts`, so this level is appended first.
        counts.push_back(frontier.size());
        world.allreduce(std::span(&counts.back(), 1), tenon::sum);
        if (counts.back() == 0) break;
        runtime.parallel_for(std::size_t{0}, frontier.size(), [&](std::size_t i) {
            for (const Vertex neighbour : frontier[i]->neighbours) visits.send(owner_of(neighbour, world), neighbour);
        });
    }
    counts.pop_back();
    return counts;
}

/// Every rank searches the whole file by itself, and compares its own vertices.
bool matches_serial_search(const tenon::Team& world, const Graph& own, Vertex source, const Options& options) {
    Graph whole;
    for_each_edge(options.file, 0, 1, [&](Edge edge) {
        whole[edge.from].neighbours.push_back(edge.to);
        Node& end = whole[edge.to];
        if (!options.is_directed) end.neighbours.push_back(edge.from);
    });
    search_serially(whole, source);
    const auto differs = std::ranges::find_if(whole, [&](const auto& entry) {
        const auto found = own.find(entry.first);
        return owner_of(entry.first, world) == world.rank() &&
               (found == own.end() || found->second.distance != entry.second.distance);
    });
    return !anyone_complains(
        world, differs == whole.end() ? "" : "a serial search differs at vertex " + std::to_string(differs->first));
}

int run(std::span<char* const> arguments) {
    tenon::Runtime runtime;
    const tenon::Team& world = runtime.world();
    const std::optional<Options> options = parse(arguments);
    if (!options) {
        if (world.rank() == 0) std::cerr << "usage: bfs [--source VERTEX] [--directed] [--check] FILE\n";
        return 2;
    }
    std::optional<Graph> graph = load(world, *options);
    if (!graph) return 1;
    const std::optional<Vertex> source = find_source(world, *graph, *options);
    if (!source) return 1;

    const std::vector<std::uint64_t> counts = search(runtime, *graph, *source);
    if (options->checks && !matches_serial_search(world, *graph, *source, *options)) return 1;
    std::uint64_t left = world.allreduce(graph->size(), tenon::sum);
    if (world.rank() != 0) return 0;
    for (std::size_t distance = 0; distance < counts.size(); left -= counts[distance++])
        std::cout << "distance " << distance << ": " << counts[distance] << '\n';
    std::cout << "unreached: " << left << '\n' << (options->checks ? "a serial search gives the same distances\n" : "");
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    return 0;
}

}  // namespace
}  // namespace bfs

int main(int argc, char** argv) {
    try {
        return bfs::run({argv + 1, argv + argc});
    } catch (const std::exception& error) {
        std::cerr << "bfs: " + std::string(error.what()) + '\n';
        return 1;
    }
}
